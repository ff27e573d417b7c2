jail_sources += files(
  'failure.c',
  'frame.c',
  'helpers.c',
  'init-conf.c',
  'jail.c',
  'outcome.c',
  'signals.c',
  'table.c',
)

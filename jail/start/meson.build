jail_sources += files(
  'failure.c',
  'frame.c',
  'helpers.c',
  'jail.c',
  'outcome.c',
  'signals.c',
  'table.c',
)

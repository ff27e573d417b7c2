jail_sources += files(
  'changes.c',
  'failure.c',
  'frame.c',
  'helpers.c',
  'jail.c',
  'outcome.c',
  'signals.c',
  'table.c',
)

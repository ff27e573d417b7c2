jail_sources += files(
  'browse.c',
  'command.c',
  'links.c',
  'pump.c',
  'watchdog.c',
)

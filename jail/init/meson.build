jail_sources += files(
  'browse.c',
  'command.c',
  'links.c',
  'preset.c',
  'programs.c',
  'pump.c',
  'watchdog.c',
)

launcher_sources += files(
  'browser.c',
  'launch.c',
  'live-login.c',
  'packages.c',
  'personal.c',
  'prepare.c',
  'side-jail.c',
)

launcher_sources += files(
  'browser.c',
  'launch.c',
  'live-login.c',
  'packages.c',
  'prepare.c',
  'side-jail.c',
)

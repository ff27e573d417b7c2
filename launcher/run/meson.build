launcher_sources += files(
  'browser.c',
  'launch.c',
  'live-login.c',
  'packages.c',
  'side-jail.c',
  'variables.c',
)

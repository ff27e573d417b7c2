launcher_sources += files(
  'browser.c',
  'cache.c',
  'folder-trust.c',
  'launch.c',
  'live-login.c',
  'packages.c',
  'side-jail.c',
  'variables.c',
)

launcher_sources += files(
  'browser.c',
  'gestures.c',
  'grants.c',
  'launch.c',
  'live-login.c',
  'login-page.c',
  'packages.c',
  'personal.c',
  'prepare.c',
  'renewal.c',
  'side-jail.c',
  'wider.c',
)

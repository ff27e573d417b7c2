launcher_sources += files(
  'browser.c',
  'live-login.c',
  'prepared.c',
  'side-jail.c',
)

jail_sources += files(
  'failure.c',
  'frame.c',
  'guard.c',
  'jail.c',
  'podman.c',
  'sandbox.c',
  'script.c',
  'signals.c',
  'streams.c',
)

jail_sources += files(
  'channel.c',
  'conf-plain.c',
  'conf.c',
  'confined.c',
  'host.c',
  'loader.c',
  'loop.c',
  'mount.c',
  'namespace.c',
  'path.c',
  'spawn.c',
  'seccomp/seccomp.c',
)

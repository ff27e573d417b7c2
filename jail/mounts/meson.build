jail_sources += files(
  'builder.c',
  'etc-copy.c',
  'etc-rules.c',
  'etc.c',
  'hardware.c',
  'limits.c',
  'loader.c',
  'names.c',
  'remount.c',
  'tree.c',
)

jail_sources += files(
  'builder.c',
  'etc.c',
  'remount.c',
)

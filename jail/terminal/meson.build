jail_sources += files(
  'copied.c',
  'filter.c',
  'gestures.c',
  'modes.c',
)

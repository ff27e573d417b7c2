jail_sources += files(
  'filter.c',
  'modes.c',
)

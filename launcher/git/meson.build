git_sources = files(
  'conditions.c',
  'copy.c',
  'credentials.c',
  'equip.c',
  'guard.c',
  'named.c',
  'settings.c',
)

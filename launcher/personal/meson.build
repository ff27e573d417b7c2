launcher_sources += files(
  'copy.c',
  'finder.c',
  'inventory.c',
  'ledger.c',
  'parts.c',
  'paths.c',
  'personal.c',
  'private.c',
  'secrets.c',
)

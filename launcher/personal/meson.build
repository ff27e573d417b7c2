launcher_sources += files(
  'copy.c',
  'inventory.c',
  'ledger.c',
  'paths.c',
  'personal.c',
  'secrets.c',
  'walk.c',
)

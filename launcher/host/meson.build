launcher_sources += files(
  'exposure.c',
  'moves.c',
  'outside.c',
  'places.c',
  'progress.c',
  'prompt.c',
  'say.c',
  'template.c',
  'toolchain.c',
)

packages_sources = files(
  'central.c',
  'clean.c',
  'formats/gradle.c',
  'formats/lines.c',
  'formats/maven.c',
  'formats/merge.c',
  'formats/toml.c',
  'formats/yaml.c',
  'known.c',
  'mirrors.c',
  'notes.c',
  'packages.c',
  'supply-chain.c',
  'uv-age.c',
)

# slop-packages, which runs in a Jail.
packages_inside = declare_dependency(
  sources: files(
    'formats/lines.c',
    'formats/merge.c',
    'formats/toml.c',
    'formats/yaml.c',
    'inside/command.c',
    'inside/mirror.c',
    'inside/shell.c',
    'inside/uv-lock.c',
    'inside/uv-settings.c',
    'inside/uv.c',
    'inside/wrapper.c',
    'notes.c',
    'uv-age.c',
  ),
  dependencies: [glib, jansson, yaml],
)

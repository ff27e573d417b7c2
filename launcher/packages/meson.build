packages_sources = files(
  'central.c',
  'clean.c',
  'formats/gradle.c',
  'formats/lines.c',
  'formats/maven.c',
  'formats/toml.c',
  'formats/yaml.c',
  'known.c',
  'mirrors.c',
  'notes.c',
  'packages.c',
  'supply-chain.c',
)

# slop-packages, which runs in a Jail.
packages_inside = declare_dependency(
  sources: files(
    'formats/lines.c',
    'formats/yaml.c',
    'inside/command.c',
    'inside/shell.c',
    'inside/uv.c',
    'inside/wrapper.c',
    'notes.c',
  ),
  dependencies: [glib, jansson, yaml],
)

vault_uses = [glib, sodium]
vault = declare_dependency(
  link_with: static_library(
    'vault',
    'key.c',
    'keyring.c',
    'lock.c',
    'secret.c',
    include_directories: top,
    dependencies: vault_uses,
  ),
  dependencies: vault_uses,
)

vault_uses = [glib, sodium]
vault = declare_dependency(
  link_with: static_library(
    'vault',
    'key-file.c',
    'keyring.c',
    'passphrase.c',
    'public-key.c',
    'record.c',
    'secret.c',
    include_directories: top,
    dependencies: vault_uses,
  ),
  dependencies: vault_uses,
)

broker_uses = [accounts, vault]
broker = declare_dependency(
  link_with: static_library(
    'broker',
    'client.c',
    'footing.c',
    'verdict.c',
    'lease.c',
    'login.c',
    'requests.c',
    'requests/accounts.c',
    'requests/launches.c',
    'requests/logins.c',
    'requests/vault.c',
    'runtime.c',
    'server.c',
    'store.c',
    'wire.c',
    include_directories: top,
    dependencies: broker_uses,
  ),
  dependencies: broker_uses,
)

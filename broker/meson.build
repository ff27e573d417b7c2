broker_uses = [accounts, vault]
broker = declare_dependency(
  link_with: static_library(
    'broker',
    'client.c',
    'footing.c',
    'lease.c',
    'login.c',
    'requests.c',
    'runtime.c',
    'server.c',
    'store.c',
    'wire.c',
    include_directories: top,
    dependencies: broker_uses,
  ),
  dependencies: broker_uses,
)

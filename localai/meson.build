localai_uses = [glib, jansson]
localai = declare_dependency(
  link_with: static_library(
    'localai',
    'endpoint.c',
    'health.c',
    'routes.c',
    include_directories: top,
    dependencies: localai_uses,
  ),
  dependencies: localai_uses,
)

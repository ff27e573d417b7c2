localai_uses = [glib, jansson]
localai = declare_dependency(
  link_with: static_library(
    'localai',
    'endpoint.c',
    'health.c',
    'probe.c',
    'routes.c',
    include_directories: top,
    dependencies: [localai_uses, curl.partial_dependency(compile_args: true)],
  ),
  dependencies: localai_uses,
)

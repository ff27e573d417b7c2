filters = custom_target(
  output: 'filters.c',
  command: executable(
    'compile-filters',
    'sys/seccomp/compile.c',
    'sys/seccomp/rules.c',
    include_directories: top,
    dependencies: seccomp,
  ),
  capture: true,
)

jail_sources = [filters]
foreach folder : ['start', 'guard', 'init', 'mounts', 'net', 'proxy', 'terminal', 'policy', 'sys']
  subdir(folder)
endforeach

jail_uses = [vault, glib, jansson, openssl, threads]
jail = declare_dependency(
  link_with: static_library(
    'jail',
    jail_sources,
    c_pch: precompiled,
    include_directories: top,
    implicit_include_directories: false, # or jail/sys/ would stand for <sys/>
    dependencies: jail_uses,
  ),
  dependencies: jail_uses,
)

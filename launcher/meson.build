# slop doctor offers the profile that is installed, which is this file's last line.
apparmor_profile = import('fs').read('../packaging/apparmor/slop-bwrap').strip().split('\n')[-1]
configure_file(
  output: 'apparmor-profile.h',
  configuration: {'APPARMOR_PROFILE': '"@0@"'.format(apparmor_profile)},
)

launcher_sources = []
foreach folder : ['cli', 'run', 'policy', 'session', 'personal', 'config', 'agents', 'host']
  subdir(folder)
endforeach

launcher_uses = [broker, jail, yaml]
launcher = declare_dependency(
  link_with: static_library(
    'launcher',
    launcher_sources,
    c_pch: precompiled,
    include_directories: top,
    dependencies: launcher_uses,
  ),
  dependencies: launcher_uses,
)

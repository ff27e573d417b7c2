data = get_option('datadir')

custom_target(
  input: configure_file(
    input: 'man/slop.1.in',
    output: 'slop.1.in',
    configuration: {'VERSION': meson.project_version(), 'DATA': get_option('prefix') / data},
  ),
  output: 'slop.1',
  command: executable('list-verbs', 'list-verbs.c', dependencies: launcher, include_directories: top),
  feed: true,
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man1',
)

custom_target(
  input: 'man/slop.yaml.5.in',
  output: ['slop.schema.json', 'slop.yaml.5'],
  command: [
    find_program('keys.py'),
    executable('dump-keys', 'dump-keys.c', dependencies: launcher, include_directories: top),
    '@OUTPUT0@',
    '@INPUT@',
    '@OUTPUT1@',
    meson.project_version(),
    get_option('prefix') / data,
  ],
  install: true,
  install_dir: [data / 'slop', get_option('mandir') / 'man5'],
)

install_data(
  'completions/slop.bash',
  rename: 'slop',
  install_dir: data / 'bash-completion/completions',
)
install_data('completions/_slop', install_dir: data / 'zsh/site-functions')
install_data('completions/slop.fish', install_dir: data / 'fish/vendor_completions.d')

install_data('apparmor/slop-bwrap', install_dir: data / 'slop/apparmor')

# systemd reads share/systemd/user under ~/.local and /usr/local, and has its own place under /usr.
units = (get_option('prefix') == '/usr' ? 'lib' : data) / 'systemd/user'
install_data('systemd/slop-broker.socket', install_dir: units)
configure_file(
  input: 'systemd/slop-broker@.service.in',
  output: 'slop-broker@.service',
  configuration: {'BROKER': (get_option('prefix') / libexec / 'slop-broker').replace('%', '%%')},
  install_dir: units,
)

install_data('../README.md', install_dir: data / 'doc/slop')
install_subdir('../docs', install_dir: data / 'doc/slop')

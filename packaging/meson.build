data = get_option('datadir')

foreach page : ['slop.1', 'slop.yaml.5']
  install_man(
    configure_file(
      input: 'man' / page + '.in',
      output: page,
      configuration: {'VERSION': meson.project_version(), 'DATA': get_option('prefix') / data},
    ),
  )
endforeach

install_data(
  'completions/slop.bash',
  rename: 'slop',
  install_dir: data / 'bash-completion/completions',
)
install_data('completions/_slop', install_dir: data / 'zsh/site-functions')
install_data('completions/slop.fish', install_dir: data / 'fish/vendor_completions.d')

install_data('slop.schema.json', install_dir: data / 'slop')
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

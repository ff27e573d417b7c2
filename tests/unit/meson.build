foreach name, part : {
  'address': gate,
  'dns': gate,
  'filter': [terminal, glib],
  'hello': gate,
  'layering': launcher,
  'matching': gate,
  'plan': jail,
  'record': vault,
  'whitelist': gate,
}
  test(
    name,
    executable(name, name + '.c', dependencies: [part, cmocka], include_directories: top),
    protocol: 'exitcode',
  )
endforeach

foreach name, part : {
  'address': jail,
  'dns': jail,
  'filter': jail,
  'hello': jail,
  'layering': launcher,
  'matching': jail,
  'plan': jail,
  'record': vault,
  'whitelist': jail,
}
  test(
    name,
    executable(name, name + '.c', dependencies: [part, cmocka], include_directories: top),
    protocol: 'exitcode',
  )
endforeach

filters = custom_target(
  output: 'filters.c',
  command: executable(
    'compile-filters',
    'seccomp/compile.c',
    'seccomp/rules.c',
    include_directories: top,
    dependencies: seccomp,
  ),
  capture: true,
)

confinement_uses = []
confinement = declare_dependency(
  link_with: static_library(
    'confinement',
    'channel.c',
    'seccomp/seccomp.c',
    filters,
    include_directories: top,
    dependencies: confinement_uses,
  ),
  dependencies: confinement_uses,
)

init_uses = [confinement, jansson]
init = declare_dependency(
  link_with: static_library(
    'init',
    'init/browse.c',
    'init/command.c',
    'init/links.c',
    'init/preset.c',
    'init/programs.c',
    'init/pump.c',
    'init/watchdog.c',
    include_directories: top,
    dependencies: init_uses,
  ),
  dependencies: init_uses,
)

terminal_uses = [confinement]
terminal = declare_dependency(
  link_with: static_library(
    'terminal',
    'terminal/filter.c',
    'terminal/modes.c',
    include_directories: top,
    dependencies: terminal_uses,
  ),
  dependencies: terminal_uses,
)

gate_uses = [confinement, glib]
gate = declare_dependency(
  link_with: static_library(
    'gate',
    'gate/address.c',
    'gate/brief.c',
    'gate/connection.c',
    'gate/denials.c',
    'gate/dns.c',
    'gate/hello.c',
    'gate/inner.c',
    'gate/inspect.c',
    'gate/lasting.c',
    'gate/listener.c',
    'gate/listeners.c',
    'gate/loop.c',
    'gate/name-server.c',
    'gate/network.c',
    'gate/outer/control.c',
    'gate/outer/dialer.c',
    'gate/outer/fence.c',
    'gate/outer/hosts.c',
    'gate/outer/log.c',
    'gate/outer/loopback.c',
    'gate/outer/notice.c',
    'gate/outer/outer.c',
    'gate/outer/proxy.c',
    'gate/outer/questions.c',
    'gate/outer/reach.c',
    'gate/outer/turn.c',
    'gate/pasta.c',
    'gate/pipe.c',
    'gate/ports.c',
    'gate/post.c',
    'gate/relayed.c',
    'gate/sets.c',
    'gate/tally.c',
    'gate/watcher.c',
    'gate/whitelist.c',
    'helper.c',
    include_directories: top,
    dependencies: gate_uses,
  ),
  dependencies: gate_uses,
)

relay_uses = [event, gate, jansson]
relay = declare_dependency(
  link_with: static_library(
    'relay',
    'relay/exchange.c',
    'relay/footing.c',
    'relay/reply.c',
    'relay/rules.c',
    include_directories: top,
    dependencies: relay_uses,
  ),
  dependencies: relay_uses,
)

seal_uses = [gate, jansson, openssl, vault, dependency('threads')]
seal = declare_dependency(
  link_with: static_library(
    'seal',
    'relay/footing.c',
    'relay/sealed/body.c',
    'relay/sealed/head.c',
    'relay/sealed/provider.c',
    'relay/sealed/request.c',
    'relay/sealed/scrub.c',
    'relay/sealed/session.c',
    'relay/sealed/stream.c',
    include_directories: top,
    dependencies: seal_uses,
  ),
  dependencies: seal_uses,
)

subdir('guard')
guard_uses = [gate, jansson]
guard = declare_dependency(
  link_with: static_library(
    'guard',
    'fs/path.c',
    guard_sources,
    include_directories: top,
    dependencies: guard_uses,
  ),
  dependencies: guard_uses,
)

containers_uses = [guard]
containers = declare_dependency(
  link_with: static_library(
    'containers',
    'containers/berths.c',
    'containers/errand.c',
    'containers/filter/fields.c',
    'containers/filter/filter.c',
    'containers/filter/keeper.c',
    'containers/filter/mounts.c',
    'containers/filter/name.c',
    'containers/filter/owned.c',
    'containers/filter/request.c',
    'containers/filter/routes.c',
    'containers/filter/service.c',
    'containers/filter/spec.c',
    'containers/filter/stream.c',
    'containers/podman.c',
    'containers/quay.c',
    'containers/source.c',
    'containers/uplink.c',
    'containers/workers.c',
    include_directories: top,
    dependencies: containers_uses,
  ),
  dependencies: containers_uses,
)

jail_uses = [guard, terminal, vault]
jail = declare_dependency(
  link_with: static_library(
    'jail',
    'confined.c',
    'frame.c',
    'guarding.c',
    'jail.c',
    'obstacle.c',
    'policy.c',
    'sandbox.c',
    'script.c',
    'signals.c',
    'streams.c',
    'containers/containers.c',
    'fs/builder.c',
    'fs/etc.c',
    'fs/etc-copy.c',
    'fs/etc-rules.c',
    'fs/hardware.c',
    'fs/limits.c',
    'fs/loader.c',
    'fs/names.c',
    'fs/plan.c',
    'fs/system.c',
    'fs/remount.c',
    'fs/tree.c',
    include_directories: top,
    dependencies: jail_uses,
  ),
  dependencies: jail_uses,
)

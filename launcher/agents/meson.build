launcher_sources += files(
  'agent.c',
  'claude.c',
  'codex.c',
  'dropped.c',
  'opencode.c',
  'pi.c',
  'setup.c',
  'preflight/fetch.c',
  'preflight/rules.c',
  'preflight/served.c',
  'preflight/settings.c',
  'preflight/toml.c',
)

launcher_sources += files(
  'agent.c',
  'claude.c',
  'codex.c',
  'opencode.c',
  'pi.c',
  'preflight/fetch.c',
  'preflight/rules.c',
  'preflight/served.c',
  'preflight/settings.c',
  'preflight/toml.c',
)

launcher_sources += files(
  'agent.c',
  'claude.c',
  'codex.c',
  'gemini.c',
  'opencode.c',
  'pi.c',
  'setup.c',
  'preflight/rules.c',
  'preflight/served.c',
  'preflight/toml.c',
)

launcher_sources += files(
  'agent.c',
  'claude.c',
  'codex.c',
  'gemini.c',
  'opencode.c',
  'pi.c',
  'setup.c',
  'lay/files.c',
  'lay/merge.c',
  'preflight/rules.c',
  'preflight/served.c',
  'preflight/toml.c',
)

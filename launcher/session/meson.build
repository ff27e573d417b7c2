launcher_sources += files(
  'api-key.c',
  'endpoints.c',
  'identity.c',
  'inner.c',
  'key-command.c',
  'mcp.c',
  'owner.c',
  'prompt.c',
  'session.c',
  'unlock.c',
)

jail_sources += files(
  'address.c',
  'launch-dir.c',
  'persistent.c',
  'plan.c',
  'policy.c',
  'secret-rules.c',
  'secret-tokens.c',
  'secret-values.c',
  'sets.c',
  'system.c',
  'whitelist.c',
)

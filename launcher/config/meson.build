launcher_sources += files(
  'config.c',
  'document.c',
  'options.c',
  'ports.c',
  'records.c',
  'request.c',
  'review.c',
  'settings.c',
  'stores.c',
  'trust.c',
  'types.c',
)

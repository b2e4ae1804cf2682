sources += files(
  'binder.c',
  'builtins.c',
  'casts.c',
  'context.c',
  'objects.c',
  'pretty.c',
  'variables.c',
)

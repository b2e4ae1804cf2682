sources += files(
  'code_cache.c',
  'expression.c',
  'sample.c',
  'unwind.c',
)

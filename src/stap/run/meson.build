sources += files(
  'aggregate.c',
  'compile.c',
  'compile_expression.c',
  'display.c',
  'interpret.c',
  'iterator.c',
  'limits.c',
  'printf.c',
  'regex.c',
  'runtime.c',
  'store.c',
)

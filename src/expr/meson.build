sources += files(
  'expr.c',
  'parser.c',
  'value.c',
)

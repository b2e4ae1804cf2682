sources += files(
  'field.c',
  'format.c',
  'print.c',
  'print_parse.c',
  'print_expression.c',
)

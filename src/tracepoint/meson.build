sources += files(
  'arguments.c',
  'field.c',
  'format.c',
  'helpers.c',
  'print.c',
)

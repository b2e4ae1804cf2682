sources += files(
  'arguments.c',
  'companions.c',
  'field.c',
  'format.c',
  'helpers.c',
  'print.c',
)

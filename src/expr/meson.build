sources += files(
  'value.c',
)

sources += files(
  'format.c',
)

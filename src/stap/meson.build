sources += files(
  'spelling.c',
)

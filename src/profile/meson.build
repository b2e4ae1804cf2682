sources += files(
  'ratio.c',
)

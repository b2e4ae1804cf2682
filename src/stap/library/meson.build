sources += files(
  'builtins.c',
  'numbers.c',
  'session.c',
  'strings.c',
)

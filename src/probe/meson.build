sources += files(
  'pattern.c',
  'spec.c',
  'spec_argument.c',
)

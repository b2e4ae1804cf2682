sources += files(
  'control.c',
  'counters.c',
  'features.c',
  'launch.c',
  'target.c',
  'watch.c',
)

sources += files(
  'bpf.c',
  'control.c',
  'counters.c',
  'features.c',
  'launch.c',
  'target.c',
  'watch.c',
)

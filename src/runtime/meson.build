sources += files(
  'launch.c',
  'process.c',
  'runtime.c',
  'stack.c',
  'tracker.c',
  'unread/unread.c',
)

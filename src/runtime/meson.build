sources += files(
  'dotnet/dotnet.c',
  'launch.c',
  'leftovers.c',
  'node/node.c',
  'process.c',
  'runtime.c',
  'stack.c',
  'tracker.c',
  'unread/unread.c',
)

sources += files(
  'description.c',
  'file_header.c',
  'reader.c',
  'stream.c',
  'swap.c',
  'tracing.c',
  'format.c',
  'recording.c',
  'sample.c',
  'sideband.c',
)

sources += files(
  'format.c',
  'recording.c',
  'sample.c',
  'sideband.c',
)

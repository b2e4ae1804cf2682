sources += files(
  'spelling.c',
)
subdir('bind')
subdir('fetch')
subdir('probes')

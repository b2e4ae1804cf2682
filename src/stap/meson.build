sources += files(
  'point.c',
  'spelling.c',
)
subdir('bind')
subdir('fetch')
subdir('probes')

subdir('syntax')
subdir('check')
subdir('run')
subdir('library')
subdir('tapsets')

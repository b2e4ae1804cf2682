cli_sources += files(
  'capture.c',
  'doctor.c',
  'help.c',
  'list.c',
  'main.c',
  'options.c',
  'probe.c',
  'probing.c',
  'stat.c',
  'trace.c',
  'version.c',
  'annotate_options.c',
)

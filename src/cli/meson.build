cli_sources += files(
  'help.c',
  'main.c',
  'options.c',
  'version.c',
  'annotate_options.c',
)

sources += files(
  'config.c',
  'config_text.c',
  'presets.c',
)

sources += files(
  'annotation.c',
  'hot_symbols.c',
  'listing.c',
  'source_files.c',
)

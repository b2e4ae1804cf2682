sources += files(
  'hot_symbols.c',
  'listing.c',
  'source_files.c',
  'annotation.c',
)

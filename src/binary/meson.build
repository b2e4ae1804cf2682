sources += files(
  'build_id.c',
  'cache.c',
  'debuginfod.c',
  'decompress.c',
  'demangle.c',
  'elf_file.c',
  'elf_symbols.c',
  'kernel.c',
  'libdw_handle.c',
  'search.c',
  'trust.c',
  'unwind_table.c',
)

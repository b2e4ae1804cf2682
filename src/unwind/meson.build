sources += files(
  'dwarf_expression.c',
  'rule_cache.c',
  'unwind.c',
  'unwind_sample.c',
)

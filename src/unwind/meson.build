sources += files(
  'checked_step.c',
  'dwarf_expression.c',
  'kernel_chain.c',
  'probe_page.c',
  'rule_cache.c',
  'skid.c',
  'stack_memory.c',
  'step.c',
  'unlinked_frame.c',
  'unwind.c',
  'unwind_sample.c',
)

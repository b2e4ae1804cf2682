sources += files(
  'plan.c',
  'stored.c',
  'syscall_strings.c',
  'trace.c',
)

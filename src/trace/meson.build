sources += files(
  'plan.c',
  'syscall_strings.c',
  'trace.c',
)

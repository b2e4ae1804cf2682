sources += files(
  'copy_text.c',
  'latency_request.c',
  'plan.c',
  'stored.c',
  'syscall_strings.c',
  'trace.c',
)

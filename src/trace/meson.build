sources += files(
  'copy_text.c',
  'latency_request.c',
  'plan.c',
  'plan_select.c',
  'requests.c',
  'stored.c',
  'syscall_strings.c',
  'trace.c',
)

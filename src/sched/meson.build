sources += files(
  'events.c',
  'kernel_locks.c',
  'keywords.c',
  'latency.c',
  'lock_contention.c',
  'lock_query.c',
  'lock_totals.c',
  'lock_types.c',
  'program_locks.c',
  'threads.c',
  'timehist.c',
  'tracker.c',
)

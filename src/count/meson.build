sources += files(
  'cgroups.c',
  'count.c',
  'metrics.c',
  'plan.c',
  'table.c',
  'tally.c',
  'topology.c',
)

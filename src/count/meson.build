sources += files(
  'aggregator.c',
  'cgroups.c',
  'count.c',
  'metrics.c',
  'plan.c',
  'table.c',
  'topology.c',
)

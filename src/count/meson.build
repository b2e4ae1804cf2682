sources += files(
  'aggregator.c',
  'cgroups.c',
  'count.c',
  'metric_groups.c',
  'metric_plan.c',
  'metric_rows.c',
  'metrics.c',
  'plan.c',
  'table.c',
  'topology.c',
)

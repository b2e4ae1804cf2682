sources += files(
  'annotate_columns.c',
  'annotate_json.c',
  'annotate_report.c',
  'annotate_text.c',
  'counts.c',
  'counts_text.c',
  'machine.c',
)

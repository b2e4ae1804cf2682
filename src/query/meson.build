sources += files(
  'call_pairing.c',
  'histogram.c',
  'hit.c',
  'key.c',
  'predicate.c',
  'predicate_parse.c',
  'summary.c',
  'value.c',
)

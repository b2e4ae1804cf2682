sources += files(
  'flight.c',
  'ledger.c',
  'output.c',
  'recorder.c',
  'sleeper.c',
  'stack_chain.c',
  'stored.c',
  'verdict.c',
  'waits.c',
)

tapsets = files(
  'ansi.stp',
  'arguments.stp',
  'clock.stp',
  'context.stp',
  'conversions.stp',
  'indent.stp',
  'json.stp',
  'json.stpm',
  'language.stp',
  'language.stpm',
  'memory.stp',
  'queues.stp',
  'speculation.stp',
  'stack.stp',
  'stopwatch.stp',
  'syscall_any.stp',
  'task.stp',
)

foreach family : ['syscall', 'nd_syscall']
  tapsets += custom_target(family + '.stp',
    input: 'syscalls.txt',
    output: family + '.stp',
    capture: true,
    command: [find_program('syscalls.py'), family, '@INPUT@'],
  )
endforeach

tapsets += custom_target('prometheus.stpm',
  output: 'prometheus.stpm',
  capture: true,
  command: find_program('prometheus.py'),
)

sources += custom_target('tapsets',
  input: tapsets,
  output: 'stap_tapsets.c',
  command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'],
)

tapsets = files(
  'ansi.stp',
  'clock.stp',
  'context.stp',
  'conversions.stp',
  'indent.stp',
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

sources += custom_target('tapsets',
  input: tapsets,
  output: 'stap_tapsets.c',
  command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'],
)

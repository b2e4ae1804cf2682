sources += files(
  'call_pairing.c',
  'decoder.c',
  'event_fields.c',
  'histogram.c',
  'hit.c',
  'key.c',
  'predicate.c',
  'query.c',
  'recorded_losses.c',
  'sample_predicate.c',
  'summary.c',
  'switch_tracker.c',
  'timed_calls.c',
  'value.c',
  'syscall/pairing.c',
  'syscall/string_queue.c',
  'syscall/styles.c',
  'syscall/table.c',
)

# The target's system calls, from its own headers. Two of the macros are not calls.
syscall_names = []
macros = run_command(cc.cmd_array(), '-dM', '-E', '-include', 'asm/unistd.h', '-xc', '/dev/null',
                     check: true)
foreach word : macros.stdout().split()
  name = word.substring(5)
  if word.startswith('__NR_') and name not in ['syscalls', 'arch_specific_syscall']
    syscall_names += 'SYSCALL(@0@)'.format(name)
  endif
endforeach
configure_file(output: 'syscall_names.h', configuration: {'SYSCALL_NAMES': ' '.join(syscall_names)})

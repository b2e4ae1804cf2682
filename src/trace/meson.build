sources += files(
  'decoder.c',
  'fields.c',
  'plan.c',
  'print_hit.c',
  'print_summary.c',
  'syscall_strings.c',
  'syscall_styles.c',
  'syscall_table.c',
  'syscalls.c',
  'trace.c',
  'trace_query.c',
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

sources += files(
  'control_channel.c',
  'counter_totals.c',
  'counters.c',
  'kernel_features.c',
  'live.c',
  'live_recording.c',
  'moved_text.c',
  'run_control.c',
  'sampling_plan.c',
  'synthesize.c',
  'target.c',
  'uprobe_guard.c',
  'workload.c',
  'bpf/copy_ring.c',
  'bpf/ebpf_object.c',
  'bpf/ebpf_ring.c',
  'bpf/interrupt_registers.c',
  'bpf/loaded_programs.c',
  'bpf/hit_copier.c',
  'bpf/kernel_offsets.c',
  'bpf/stack_copier.c',
  'bpf/stack_copy_program.c',
  'coverage/coverage.c',
  'coverage/cpu_takeover.c',
  'coverage/gaps.c',
  'coverage/missed_threads.c',
  'coverage/privileged_exec.c',
  'coverage/reconciler.c',
  'coverage/target_clock.c',
  'ring/attach_race.c',
  'ring/backlog.c',
  'ring/drain.c',
  'ring/drain_threads.c',
  'ring/exec_arguments.c',
  'ring/lost_intervals.c',
  'ring/program_filter.c',
  'ring/relay.c',
  'ring/ring_record.c',
  'ring/rings.c',
  'ring/stack_prefault.c',
)

# The eBPF programs are built by clang whatever builds the rest, and embedded as lists of bytes.
multiarch = run_command('cc', '-print-multiarch', check: false).stdout().strip()
foreach name : ['hit_copy', 'stack_copy', 'syscall_strings', 'target_filter']
  object = custom_target(
    input: 'bpf' / name + '.bpf.c', output: name + '.bpf.o',
    depend_files: ['bpf' / name + '_abi.h', 'bpf/stack_copy_kernel.h', 'bpf/target_tag.h',
                   'bpf/user_memory.h'],
    command: [find_program('clang', native: true), '-target', 'bpf', '-O2', '-g', '-Wall', '-Werror',
              '-fdebug-compilation-dir=.', '-DFOR_' + host_machine.cpu_family(),
              '-idirafter', '/usr/include' / multiarch, '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
  sources += custom_target(
    input: object, output: name + '_image.h', capture: true,
    command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9] /&,/g; s/$/,/"', '@INPUT@'],
  )
endforeach

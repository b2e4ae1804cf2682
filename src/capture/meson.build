sources += files(
  'control_channel.c',
  'counter_totals.c',
  'counters.c',
  'kernel_features.c',
  'live.c',
  'live_recording.c',
  'run_control.c',
  'sampling_plan.c',
  'synthesize.c',
  'target.c',
  'workload.c',
  'bpf/assembler.c',
  'bpf/copy_ring.c',
  'bpf/stack_copier.c',
  'bpf/stack_copy_program.c',
  'ring/attach_race.c',
  'ring/backlog.c',
  'ring/drain.c',
  'ring/drain_threads.c',
  'ring/lost_intervals.c',
  'ring/program_filter.c',
  'ring/ring_record.c',
  'ring/rings.c',
  'ring/stack_prefault.c',
)

# The eBPF program is built by clang whatever builds the rest, and embedded as a list of bytes.
multiarch = run_command('cc', '-print-multiarch', check: false).stdout().strip()
stack_copy_object = custom_target(
  input: 'bpf/stack_copy.bpf.c', output: 'stack_copy.bpf.o', depend_files: 'bpf/stack_copy_abi.h',
  command: [find_program('clang', native: true), '-target', 'bpf', '-O2', '-g', '-Wall', '-Werror',
            '-fdebug-compilation-dir=.', '-DFOR_' + host_machine.cpu_family(),
            '-idirafter', '/usr/include' / multiarch, '-c', '@INPUT@', '-o', '@OUTPUT@'],
)
sources += custom_target(
  input: stack_copy_object, output: 'stack_copy_image.h', capture: true,
  command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9] /&,/g; s/$/,/"', '@INPUT@'],
)

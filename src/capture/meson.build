sources += files(
  'backlog.c',
  'bpf.c',
  'control.c',
  'counters.c',
  'drain.c',
  'existing.c',
  'features.c',
  'gaps.c',
  'holes.c',
  'latecomers.c',
  'launch.c',
  'layout.c',
  'live.c',
  'live_recording.c',
  'program_filter.c',
  'pump.c',
  'rings.c',
  'sampling_plan.c',
  'target.c',
  'totals.c',
  'watch.c',
  'copy_ring.c',
  'stack_copier.c',
  'stack_copy_program.c',
)

# The eBPF program is built by clang whatever builds the rest, and embedded as a list of bytes.
multiarch = run_command('cc', '-print-multiarch', check: false).stdout().strip()
stack_copy_object = custom_target(
  input: 'stack_copy.bpf.c', output: 'stack_copy.bpf.o', depend_files: 'stack_copy_abi.h',
  command: [find_program('clang', native: true), '-target', 'bpf', '-O2', '-g', '-Wall', '-Werror',
            '-fdebug-compilation-dir=.', '-DFOR_' + host_machine.cpu_family(),
            '-idirafter', '/usr/include' / multiarch, '-c', '@INPUT@', '-o', '@OUTPUT@'],
)
sources += custom_target(
  input: stack_copy_object, output: 'stack_copy_image.h', capture: true,
  command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9] /&,/g; s/$/,/"', '@INPUT@'],
)

sources += files(
  'arm64.c',
  'arm64_text.c',
  'disassembler.c',
  'frame_marks.c',
  'frame_shape.c',
  'i386.c',
  'instruction.c',
  'registers.c',
  'symbolic_run.c',
  'uprobe.c',
  'x86_64.c',
  'x86_64_text.c',
)

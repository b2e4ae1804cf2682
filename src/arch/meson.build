sources += files(
  'arm64.c',
  'arm64_text.c',
  'disassembler.c',
  'frame_shape.c',
  'instruction.c',
  'registers.c',
  'uprobe.c',
  'x86_64.c',
  'x86_64_text.c',
)

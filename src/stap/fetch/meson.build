sources += files(
  'assembler.c',
  'channel.c',
  'hit.c',
  'layout.c',
  'program.c',
  'pt_regs.c',
  'scene.c',
  'slot_code.c',
  'symbols.c',
  'term.c',
)

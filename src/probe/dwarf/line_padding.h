/* Zig pads its line programs with long extended opcodes, whose length libdw misreads. */
#pragma once

#include "probe/image.h"

/* If Zig wrote any of the DWARF, gives libdw line programs that are padded with plain opcodes. */
void line_padding_replace(struct probe_image *image);

/* The line of an instruction, from a code object's table. 3.10 and 3.11 each changed its format. */
#pragma once

#include "base/cursor.h"

/* `instruction` counts bytes, and is negative before the first. Returns 0 if the instruction has no
 * line, or the table ends before it. */
unsigned python_line_at(unsigned minor, struct cursor table, int32_t first_line,
                        int32_t instruction);

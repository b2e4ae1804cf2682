/* A compiler turns a function's last call of itself into a jump, and leaves no record of that. What
 * shows is a loop that holds the function's first statement. The source, if it is at hand, tells
 * that from a loop that was written so. */
#pragma once

#include "probe/entries/frame.h"

/* About the frame itself or one of its inlined copies; NULL if there is none. */
const char *recursion_doubt(struct source_reader *source, struct entry_frame *frame, int copy);

/* A precise sample has the address of the event, and the stack of the interrupt that came some
 * instructions later. Private to src/unwind. */
#pragma once

#include "unwind/unwind.h"

/* unwind_stack() for such a sample. The input's chain must have its first entry. `is_exact` says
 * that its address is that of the instruction that caused the event. */
enum unwind_end unwind_skidded_stack(struct unwinder *unwinder, const struct unwind_space *space,
                                     const struct unwind_input *input, bool is_exact,
                                     struct unwind_frames *frames);

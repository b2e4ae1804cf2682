/* A call that leaves no code of its own cannot be seen. These are the signs that a function may
 * have had such calls. */
#pragma once

#include "probe/entries/frame.h"

/* What is remembered from copy to copy. A zeroed one is ready. */
struct lost_calls {
    struct map value_copies; /* a function's name to how many of its copies are only values */
    const void *unit;
    struct map merged;  /* where the unit's calls without a line go, to the address of one */
    bool merged_others; /* a store or an indirect call has no line either */
    bool spans_units;   /* it was optimised with others, so such code may be in any of them */
    struct disassembler *disassembler;
    bool lacks_disassembler;
};

void lost_calls_deinit(struct lost_calls *lost);
/* About one inlined copy of the function `name`; NULL if there is none. */
const char *lost_calls_doubt(struct lost_calls *lost, struct source_reader *source,
                             const struct entry_frame *frame, int copy, const char *name);
/* Whether code without a line, in the frame's unit, does what the instruction does. It may then be
 * what is left of inlined copies that were merged. */
bool lost_calls_may_repeat(struct lost_calls *lost, const struct entry_frame *frame, uint32_t node);

/* An optimiser owes the program its effects, not its calls, and a call that it removes leaves no
 * trace. So a function's count is trusted only on evidence that its calls had to stay. */
#pragma once

#include "probe/entries/lost_calls.h"

/* What is remembered from function to function. A zeroed one is ready. */
struct kept_calls {
    struct map callees; /* an address to the enum callee_verdict on the code there */
};

void kept_calls_deinit(struct kept_calls *kept);
/* About the calls of the frame's own function. */
enum count_caveat own_code_caveat(struct kept_calls *kept, struct lost_calls *lost,
                                  struct source_reader *source, const struct entry_frame *frame);
/* About an inlined copy in the function `frame`. No copy is evidence of the others: one whose tests
 * were decided leaves nothing, and code that two share is ascribed to one. */
enum count_caveat inlined_copy_caveat(Dwarf_Die *frame);

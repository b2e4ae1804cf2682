/* What the recorder saw that would make the profile mislead. */
#pragma once

#include "base/out.h"
#include "capture/live.h"
#include "unwind/unwind.h"

struct verdict {
    uint64_t samples, throttles;
    uint64_t stacks_by_end[UNWIND_END_COUNT];
    struct live_losses losses;
    bool lacks_blocking_stacks; /* --wall without the privilege to sample context switches */
};

/* Appends one line, without its newline, or nothing if all is well. */
void verdict_put(const struct verdict *verdict, struct out *out);

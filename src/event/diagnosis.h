/* What this machine and this user can measure, for `doctor`. It changes nothing on the machine. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

struct diagnosis_finding {
    const char *topic;
    bool ok;
    const char *detail;
    const char *remedy; /* for every gap, and NULL otherwise */
};

struct diagnosis {
    VEC(struct diagnosis_finding) findings;
    bool can_measure; /* at least the user's own processes */
    struct arena arena;
};

void diagnosis_init(struct diagnosis *diagnosis);
void diagnosis_deinit(struct diagnosis *diagnosis);

/* From what was charged and what was sampled in a stretch of time, to the gaps and their causes. */
#pragma once

#include "perfdata/gap_mark.h"

#include <stdbool.h>

/* Times are in nanoseconds. */
struct time_balance {
    int64_t elapsed;
    int64_t charged, system; /* by the scheduler; the part of that in the kernel */
    int64_t tracked;         /* with our events on the thread and its CPU */
    int64_t sampled;
    int64_t stolen; /* the most that a hypervisor may have added to `charged` */
    int64_t period;
    int64_t passing_threads;       /* that began or ended */
    int64_t counters;              /* of all threads: each may hold a period that is not finished */
    bool seen[GAP_CAUSE_COUNT];    /* the causes that there is evidence of */
    bool user_only, kernel_denied; /* the kernel is not sampled; that was not the user's choice */
};

struct time_gaps {
    int64_t by_cause[GAP_CAUSE_COUNT];
    int64_t excluded; /* on request, so no gap */
};

/* A gap that is within the noise of the two figures comes out as 0. */
struct time_gaps gaps_find(const struct time_balance *balance);

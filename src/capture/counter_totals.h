/* What the counters of a sampled event say about its whole run. */
#pragma once

#include "capture/counters.h"

/* Zeros where the event's read_format does not tell. */
struct counter_totals {
    uint64_t count, lost;
    uint64_t enabled, running; /* nanoseconds */
    bool multiplexed;          /* it went without a hardware counter for a notable share of time */
    bool evicted;              /* it is pinned, and the kernel stopped it for want of a counter */
};

struct counter_totals counter_totals_read(const struct counter_set *set,
                                          const struct target *target);

/* Lowers the rate once there are enough samples. The kernel changes the period of one counter, and
 * not of those that threads have inherited from it, but it switches them all together. So each set
 * has a slow twin, and one of the two is dormant. Each sample carries its own period. */
#pragma once

#include "capture/counters.h"

enum {
    PACED_FIRST_FREQUENCY = 2000,
    PACED_FREQUENCY = 277, /* out of step with the scheduler's tick */
    PACED_FIRST_SAMPLES = 1000,
};

/* Gives each planned set its rate and its twin, before the tracking set is added. */
void pacer_plan(struct counters *counters);

struct rate_pacer {
    struct counters *counters; /* the owner sets this, and counts the samples */
    uint64_t samples;
    bool is_slow;
    uint64_t repeat_at, repeat_pause;
};

/* With `needs_speed`, as for threads that would end between two slow samples, the rate goes back
 * up. It does nothing unless the sets have twins. */
void pacer_run(struct rate_pacer *pacer, bool needs_speed);

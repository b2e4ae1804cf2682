/* How many of the recorded threads are on a CPU, at any moment. */
#pragma once

#include "base/map.h"
#include "perfdata/sideband.h"
#include "profile/system/moment.h"

struct parallelism_step {
    struct record_moment since;
    uint32_t threads;
};

struct running_threads {
    struct map threads; /* by tid: its process and its state */
    uint32_t count, most;
    VEC(struct parallelism_step) steps; /* never empty */
};

/* Fails if the recording has no switches, or has the waits of --wall. */
MUST_USE struct error *running_threads_init(struct running_threads *running,
                                            const struct recording *recording);
void running_threads_deinit(struct running_threads *running);

/* Whether records of a type that is not a sample can change the count. */
bool running_threads_heed(uint32_t type);
/* Takes those in order of time, and among them at least each thread's first sample: a thread that
 * has not switched since the recording began is known to run by that. */
void running_threads_observe(struct running_threads *running, const struct recording *recording,
                             const void *record, struct record_moment now);
/* Nothing earlier will be asked for. */
void running_threads_forget(struct running_threads *running, uint64_t time);

/* From 1 to the number of CPUs, whatever records were lost, and 1 without a time. `hint` speeds up
 * the next lookup. */
static inline uint32_t running_threads_at(const struct running_threads *running,
                                          struct record_moment moment, size_t *hint)
{
    if (UNLIKELY(!moment.time))
        return 1;
    const struct parallelism_step *steps = running->steps.items;
    *hint = moments_reached(steps + 1, running->steps.count - 1, sizeof *steps, moment, *hint);
    return steps[*hint].threads;
}

/* Whether it was made by `record --latency`. */
bool recording_is_for_latency(const struct recording *recording);

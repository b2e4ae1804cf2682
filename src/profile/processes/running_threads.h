/* How many of the recorded threads are on a CPU, from their records in the order of time. */
#pragma once

#include "base/map.h"
#include "perfdata/sideband.h"

struct running_threads {
    struct map threads; /* by tid: its process and its state */
    uint32_t count, most;
};

/* Fails if the recording has no switches, or has the waits of --wall. */
MUST_USE struct error *running_threads_init(struct running_threads *running,
                                            const struct recording *recording);
void running_threads_deinit(struct running_threads *running);

void running_threads_observe(struct running_threads *running, const struct sideband *record);
/* A thread that has not switched since the recording began is known to run by its samples. */
void running_threads_saw(struct running_threads *running, int32_t pid, int32_t tid);

/* From 1 to the number of CPUs, whatever records were lost. */
static inline uint32_t running_threads_parallelism(const struct running_threads *running)
{
    return MAX(MIN(running->count, running->most), 1);
}

/* Whether it was made by `record --latency`. */
bool recording_is_for_latency(const struct recording *recording);

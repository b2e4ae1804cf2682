/* Each thread's count of a sampled event, as PERF_RECORD_READ. The kernel writes one when a thread
 * that inherited the event exits. This adds those of the threads that the event was opened on. */
#pragma once

#include "base/map.h"
#include "base/out.h"
#include "capture/counters.h"

/* A zeroed one is ready. It heeds only sets with `inherit_stat`. */
struct thread_counts {
    struct map reported; /* by a counter's id: the sum of the kernel's records */
    int_vec anchors;     /* descriptors */
};

void thread_counts_deinit(struct thread_counts *counts);

/* For each new counter, which is the last of its set. */
MUST_USE struct error *thread_counts_attach(struct thread_counts *counts,
                                            const struct counter_set *set);
/* Takes a PERF_RECORD_READ as the kernel wrote it. */
void thread_counts_observe(struct thread_counts *counts, const void *record);
/* Appends a record for each counter of the set, with what the kernel has not reported. That
 * includes the counts of its thread's children that still run. */
void thread_counts_put_rest(const struct thread_counts *counts, const struct counter_set *set,
                            uint64_t time, struct out *records);

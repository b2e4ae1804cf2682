/* Each thread's count of a sampled event, as PERF_RECORD_READ. The kernel writes one when a thread
 * that inherited the event exits, though many versions, such as 6.1, fail to. This adds those of
 * the threads that the event was opened on. */
#pragma once

#include "base/map.h"
#include "base/out.h"
#include "capture/counters.h"

/* A zeroed one is ready. It heeds only sets with `inherit_stat`. */
struct thread_counts {
    struct map reported;   /* by a counter's id: the sum of the kernel's records */
    struct map unreported; /* by the tid of each new thread without one: its first ancestor's */
    bool follows_forks;
    int_vec anchors; /* descriptors */
};

void thread_counts_deinit(struct thread_counts *counts);

/* For each new counter, which is the last of its set. */
MUST_USE struct error *thread_counts_attach(struct thread_counts *counts,
                                            const struct counter_set *set);
/* Takes each record that is not a sample, as the kernel wrote it. */
void thread_counts_observe(struct thread_counts *counts, const void *record);
/* Appends a record for each counter of the set, with what the kernel has not reported. A thread
 * is left out if that would include the count of one that it started. */
void thread_counts_put_rest(const struct thread_counts *counts, const struct counter_set *set,
                            uint64_t time, struct out *records);

/* Each thread's counts, from the READ records of `record -s`. */
#pragma once

#include "perfdata/sideband.h"

#include <pthread.h>

struct counted_thread {
    int32_t pid, tid;
    uint32_t input;
    uint64_t time;  /* of its first record */
    u64_vec counts; /* by the profile's event, as far as the last that it has */
};

struct thread_totals {
    VEC(struct counted_thread) threads; /* by input and time, once finished */
    VEC(bool) has_event;                /* by the profile's event, as far as the last that does */
    struct map ids;                     /* of the present input: an index plus 1, by pid and tid */
    pthread_mutex_t lock;
};

ALLOCATOR struct thread_totals *thread_totals_create(void);
/* Accepts NULL. */
void thread_totals_destroy(struct thread_totals *counts);

/* Takes a READ record, in any order and from any thread. A thread has one for each CPU, and they
 * are summed. `event_ids` gives the profile's event for each of the recording's. */
void thread_totals_add(struct thread_totals *counts, const struct recording *recording,
                       const struct sideband *record, uint32_t input, const uint32_t *event_ids);
/* After each input. */
void thread_totals_finish(struct thread_totals *counts);

static inline uint64_t thread_count_of(const struct counted_thread *thread, size_t event)
{
    return event < thread->counts.count ? thread->counts.items[event] : 0;
}

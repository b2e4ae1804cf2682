/* Finds out whether attaching missed a thread: one that is there later, although it got no events
 * and its birth was not recorded. Its descendants have none either, so the answer stands. */
#pragma once

#include "base/map.h"
#include "capture/counters.h"

/* A zeroed one finds none. */
struct missed_threads {
    const struct target *target; /* NULL once the answer is known */
    struct map known;            /* by tid */
    thread_vec listed;
    unsigned checks;
    bool any;
};

void missed_threads_init(struct missed_threads *missed, const struct counters *counters,
                         const struct counter_set *set, const struct map *attached);
void missed_threads_deinit(struct missed_threads *missed);

void missed_threads_note_birth(struct missed_threads *missed, pid_t tid);
/* Call it now and then, after draining. A thread is listed by one call, and judged by the next. */
bool missed_threads_check(struct missed_threads *missed);

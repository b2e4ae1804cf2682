/* Times the waits for the kernel's locks, from lock:contention_begin to lock:contention_end, in any
 * source of records.
 *
 * A lock's owner is the thread that wakes the waiter, which is how a sleeping lock is handed on.
 * That needs no knowledge of the kernel's structures, also finds the reader that held a semaphore,
 * and works on a recording. A waiter that only spun has no known owner. */
#pragma once

#include "capture/ring/lost_intervals.h"
#include "capture/sampling_plan.h"
#include "profile/pipeline.h"
#include "sched/lock_query.h"

/* Adds the events. Fails, and says why, if this kernel lacks them. */
MUST_USE struct error *kernel_locks_select(struct event_list *list, bool with_owners);
bool kernel_locks_are_recorded(const struct recording *recording);

struct kernel_locks {
    /* The caller sets these. */
    const struct lock_query *query;
    struct lock_totals *totals;
    struct lost_intervals *losses; /* nothing is timed across one */
    struct pipeline *pipeline;

    uint64_t untimed; /* waits that were left out for that reason */

    VEC(struct lock_event) events;
    struct map waits; /* by thread: the innermost one under way */
    struct lock_wait *spare_waits;
    struct interner stack_ids;
    VEC(const struct lock_stack *) stacks;
    struct map lock_names;
    struct arena arena;
};

/* Fails if the recording lacks what the query needs. */
MUST_USE struct error *kernel_locks_init(struct kernel_locks *locks);
void kernel_locks_deinit(struct kernel_locks *locks);

/* Takes any sample, in time order. The resolver has it selected. */
void kernel_locks_take(struct kernel_locks *locks, const struct sample *sample,
                       struct sample_resolver *resolver);
/* After the last sample, and before the totals get other rows: names those of locks. */
void kernel_locks_finish(struct kernel_locks *locks);

/* The waits for a program's own locks: the sleeps on a futex, in a recording with --wall, whose
 * stacks say that it is a lock and not a condition or a join. */
#pragma once

#include "profile/waits/wait_table.h"
#include "sched/lock_query.h"

/* Zero it, then set what comes before `table`. */
struct program_locks {
    const struct lock_query *query;
    const struct recorded_system *system;
    struct lock_totals *totals;

    struct wait_table *table;
    struct wait_reader reader;
    struct map sleeps;        /* by tid: the one under way */
    struct map addresses;     /* by the number in `table` */
    struct lock_totals found; /* by thread and that number, until the stacks are understood */
};

/* Whether the recording tells what its waits were on. */
bool program_locks_are_recorded(const struct recording *recording);
void program_locks_deinit(struct program_locks *locks);

/* Takes any sample, in time order. The resolver has it selected. */
void program_locks_take(struct program_locks *locks, const struct sample *sample,
                        struct sample_resolver *resolver);
/* Adds them to the totals, with those that had not ended. */
void program_locks_finish(struct program_locks *locks);

/* Runs `lock contention` on a recording or on a live target. */
#pragma once

#include "capture/live.h"
#include "sched/kernel_locks.h"

struct lock_contention {
    struct lock_totals totals;
    bool has_program_locks; /* they were recorded and asked for */
    struct pipeline_totals records;
    uint64_t untimed; /* waits that a loss of records made doubtful */
};

/* A zeroed one is empty. */
void lock_contention_deinit(struct lock_contention *contention);

/* `path` is where the source was opened. */
MUST_USE struct error *lock_contention_read(struct lock_contention *contention,
                                            const struct lock_query *query,
                                            const struct catalog_options *names,
                                            struct record_source *source, const char *path);
/* For the kernel's locks alone. Adds the events to the selection, and runs until the target ends or
 * a signal comes. `status` is that of live_finish(). */
MUST_USE struct error *lock_contention_watch(struct lock_contention *contention,
                                             const struct lock_query *query,
                                             const struct catalog_options *names,
                                             struct live_options *options, int *status);

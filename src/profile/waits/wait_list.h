/* The waits of a wall-time profile by place and kind of object, with those that hold up work told
 * from those of threads that have none. */
#pragma once

#include "profile/profile.h"
#include "profile/waits/wait_table.h"

/* The waits of a row that have the same object, or the same culprit's place. */
struct wait_share {
    const struct profile_wait *wait; /* one of them */
    uint64_t weight;
};

struct wait_row {
    bool is_idle; /* it waits for work, or for other threads to end */
    uint64_t weight, count;
    size_t threads;
    struct wait_share object, culprit; /* the heaviest */
    size_t objects;
};

struct wait_list {
    VEC(struct wait_row) rows; /* those that are not idle first; then the heaviest */
    uint32_t *row_of_entry;    /* by the profile's entry: its index plus 1, or 0 */
    size_t idle_threads;       /* with any idle wait */
    uint64_t idle_weight, runnable_weight;
    bool has_causes;
};

/* The profile must have been made with `waits`. */
void wait_list_init(struct wait_list *list, const struct profile *profile, uint32_t event);
void wait_list_deinit(struct wait_list *list);

/* These append unescaped text. "lookup (cache.c:12) waits on cache.lock" */
void wait_row_write_waiter(const struct wait_row *row, struct out *out);
/* What follows that after a comma, such as "which flush (cache.c:40) held"; or nothing. */
void wait_row_write_culprit(const struct wait_row *row, struct out *out);

/* The table of `lock contention`, in perf's layout. */
#pragma once

#include "base/out.h"
#include "sched/lock_totals.h"

struct lock_style {
    struct lock_figures columns;
    uint64_t most_rows;    /* 0 for all */
    const char *separator; /* NULL for a table that is aligned */
    bool no_heading;
};

void lock_text_write(struct out *out, const struct lock_totals *totals, enum lock_grouping grouping,
                     bool with_stacks, const struct lock_style *style);

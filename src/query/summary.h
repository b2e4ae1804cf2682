/* Hits, counted by their keys. Its size follows the number of distinct keys. */
#pragma once

#include "base/intern.h"
#include "query/histogram.h"
#include "query/key.h"

/* What to count by and what to measure. */
struct summary_query {
    VEC(struct query_key) keys;
    struct query_key sum;    /* without a name if there is none */
    struct query_key spread; /* likewise: the number whose distribution is kept */
    /* perf's summary of system calls: the keys are comm, tid and syscall, or syscall alone, and the
     * spread is duration. */
    bool per_thread;
};

struct summary_row {
    const char *keys; /* packed values */
    uint64_t count;
    uint64_t errors; /* system calls that failed */
    wide_number sum;
    struct histogram *spread; /* NULL if the query has none */
};

enum {
    SUMMARY_RECENT_ROWS = 256
};

/* If the keys look only at a hit's task and type, those find its row without packing the keys. */
struct recent_row {
    const struct hit_type *type;
    struct task task;
    uint32_t row;
};

/* Zero it, then set `query`. */
struct hit_summary {
    struct summary_query query;
    VEC(struct summary_row) rows;
    struct interner row_by_keys;
    struct out packed;
    struct recent_row recent[SUMMARY_RECENT_ROWS];
};

/* It can then be used again. */
void summary_clear(struct hit_summary *summary);
void summary_add(struct hit_summary *summary, struct key_reader *reader, const struct hit *hit);
/* After system_forget(), has the new locations adopt the stacks among its keys. */
void summary_adopt(struct hit_summary *summary, struct location_set *locations);
/* Puts the largest sum, total duration or count first. After this, it can only be read or cleared.
 */
void summary_sort(struct hit_summary *summary);
/* Compares the first `count` keys of two rows. */
int summary_compare_keys(const struct summary_row *a, const struct summary_row *b, size_t count);

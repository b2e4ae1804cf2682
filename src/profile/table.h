/* A profile's totals, grouped by sort keys: the rows of a report. */
#pragma once

#include "profile/profile.h"
#include "profile/sort_key.h"

struct table_query {
    const struct sort_key *keys;
    size_t key_count;
    /* The events that get a column each. Rows are ordered by the first, then by the next. */
    const uint32_t *events;
    size_t event_count;
    bool children;                      /* also total what each row called */
    const struct sample_filter *filter; /* by task and function; may be NULL */
    bool relative;                      /* shares are of what passed the filter */
};

struct table_cost {
    uint64_t self, children; /* weights; children includes self, and counts a sample once */
    uint64_t samples;        /* of self */
    uint64_t kernel;         /* the part of self that was in the kernel */
};

struct table_row {
    uint32_t id;
    /* Something that has the row's key values, for sort_key_text() and for zooming. */
    struct sort_subject subject;
    struct table_cost *costs; /* one per event of the query */
};

struct table {
    const struct profile *profile;
    struct table_query query;
    VEC(struct table_row) rows; /* heaviest first */
    struct table_cost *totals;  /* one per event: `self` is 100% */
    struct table_index *index;
};

/* The profile must not change while the table lives. The query's arrays are copied. */
ALLOCATOR struct table *table_create(const struct profile *profile,
                                     const struct table_query *query);
void table_destroy(struct table *table);
DEFINE_AUTO(struct table, table_destroy)

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

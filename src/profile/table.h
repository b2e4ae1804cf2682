/* A profile's totals, grouped by sort keys: the rows of a report. */
#pragma once

#include "profile/profile.h"
#include "profile/sort_key.h"

/* A sample's latency is its weight over the number of threads that ran then: its part of the
 * elapsed time. The profile must have kept that number. */
enum table_latency {
    LATENCY_NONE,
    LATENCY_BESIDE, /* a second set of costs */
    LATENCY_LEADS,  /* the first set, by which rows are ordered and call trees are weighed */
};

struct table_query {
    const struct sort_key *keys;
    size_t key_count;
    /* The events that get a column each. Rows are ordered by the first, then by the next. */
    const uint32_t *events;
    size_t event_count;
    bool children;                      /* also total what each row called */
    const struct sample_filter *filter; /* by task and function; may be NULL */
    size_t lead_event;                  /* a position in `events` to order by before the others */
    bool relative;                      /* shares are of what passed the filter */
    enum table_latency latency;
};

struct table_cost {
    uint64_t self, children; /* weights; children includes self, and counts a sample once */
    uint64_t samples;        /* of self */
    uint64_t kernel;         /* the part of self that was in the kernel */
};

struct table_row {
    uint32_t id;
    uint32_t depth; /* the least in any stack, with `children` */
    /* Something that has the row's key values, for sort_key_text() and for zooming. */
    struct sort_subject subject;
    struct table_cost *costs; /* one per event of the query; see also table_overhead_at() */
};

/* One value of a key. */
struct table_cell {
    uint64_t value;
    const char *text; /* from sort_key_text() */
    uint32_t row;     /* the id of the first that has it */
    uint32_t rank;    /* in the key's order */
    uint32_t width;   /* in terminal columns */
    bool is_plain;    /* it needs no escapes, and has a byte for each column */
};

struct table_column {
    VEC(struct table_cell) cells;
    struct map ids; /* by value, plus 1 */
    size_t shown;   /* the column with the key's text: its own, unless it shows a total */
    size_t width;   /* of its widest text */
};

struct profile_table {
    const struct profile *profile;
    struct table_query query;
    VEC(struct table_row) rows;   /* heaviest first */
    struct table_cost *totals;    /* one per event: `self` is 100% */
    struct table_column *columns; /* one per key, and then those of totals */
    u32_vec cell_ids;             /* for each row's id, one in each column */
    size_t cell_stride;           /* how many columns there are */
    size_t cost_count;            /* of a row and of the totals */
    struct table_index *index;
};

/* Where the costs that are plain weights begin, among a row's and the totals. */
static inline size_t table_overhead_at(const struct profile_table *table)
{
    return table->query.latency == LATENCY_LEADS ? table->query.event_count : 0;
}

/* Likewise for latencies, if the query has them. */
static inline size_t table_latency_at(const struct profile_table *table)
{
    return table->query.event_count - table_overhead_at(table);
}

static inline uint32_t *table_cell_ids(const struct profile_table *table, uint32_t row_id)
{
    return table->cell_ids.items + row_id * table->cell_stride;
}

static inline const struct table_cell *table_cell_of(const struct profile_table *table,
                                                     uint32_t row_id, size_t key)
{
    size_t shown = table->columns[key].shown;
    return &table->columns[shown].cells.items[table_cell_ids(table, row_id)[shown]];
}

static inline const char *table_text(const struct profile_table *table, const struct table_row *row,
                                     size_t key)
{
    return table_cell_of(table, row->id, key)->text;
}

/* The profile must not change while the table lives. The query's arrays are copied. */
ALLOCATOR struct profile_table *table_create(const struct profile *profile,
                                             const struct table_query *query);
/* One event by built-in keys that the profile can serve, such as "dso,sym". */
ALLOCATOR struct profile_table *table_create_by_keys(const struct profile *profile,
                                                     const char *keys, uint32_t event,
                                                     bool children);
void table_destroy(struct profile_table *table);
DEFINE_AUTO(struct profile_table, table_destroy)

/* The row of a table whose keys are the first ones of `other`, for a row of that; or NULL. */
const struct table_row *table_find(const struct profile_table *table,
                                   const struct profile_table *other, const struct table_row *row);
/* Orders two rows by one key. */
int table_compare_key(const struct profile_table *table, const struct table_row *a,
                      const struct table_row *b, size_t key);

/* What a row is ordered and limited by. */
static inline uint64_t table_weight(const struct profile_table *table, const struct table_row *row,
                                    size_t event)
{
    return table->query.children ? row->costs[event].children : row->costs[event].self;
}

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* Demangles every frame's name on all workers, ahead of a view that shows them all. */
void table_name_frames(const struct profile *profile);

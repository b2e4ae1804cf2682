/* What a table keeps for its children totals and call trees. */
#pragma once

#include "base/intern.h"
#include "base/parallel.h"
#include "profile/entry_filter.h"
#include "profile/table.h"

/* The profile's stacks once more, parted by the keys that do not look at code, with each frame
 * tied to its row. Under each stack hang its entries, as nodes without a frame. Node 0 is the root,
 * and a node comes after its parent. */
struct row_node {
    uint32_t parent, first_child, next_sibling;
    uint32_t frame;           /* NO_ID for an entry */
    uint32_t row;             /* its id, or NO_ID if it was filtered out */
    uint32_t outer;           /* the nearest ancestor in the same row, or 0 */
    uint32_t next_in_row;     /* or 0 */
    uint64_t weight, samples; /* of the first event, descendants included */
};

struct table_index {
    u64_vec row_slots;    /* a hash table: half of the hash of a row's values, and its id plus 1 */
    uint32_t *positions;  /* in `rows`, by id */
    uint32_t *entry_rows; /* by entry; NO_ID if its leaf was filtered out */
    uint32_t *columns;    /* by event, of its overhead; NO_ID if the query does not have it */
    bool *passing_tasks;
    bool whole_stacks; /* nothing looks at code, so all of a stack's frames are in its row */
    uint64_t *values;  /* scratch */
    uint32_t *cells;   /* likewise */

    pthread_mutex_t lock; /* for building the nodes on demand */
    VEC(struct row_node) nodes;
    u32_vec first_in_row; /* by id */
    struct arena arena;
};

/* Whether an entry's event, task and context are the table's. */
static inline bool table_counts(const struct profile_table *table,
                                const struct profile_entry *entry)
{
    return table->index->columns[entry->key.event] != NO_ID &&
           table->index->passing_tasks[entry->key.task] &&
           profile_context_passes(table->profile, table->query.filter, &entry->key);
}

static inline uint64_t table_entry_latency(const struct profile_table *table,
                                           const struct profile_entry *entry)
{
    uint64_t threads = MAX(profile_context(table->profile, &entry->key)->parallelism, 1);
    return entry->weight / threads + (entry->weight % threads * 2 >= threads);
}

/* Where its latency is among the costs. The query must have its event. */
static inline size_t table_latency_column(const struct profile_table *table,
                                          const struct profile_entry *entry)
{
    return table->index->columns[entry->key.event] - table_overhead_at(table) +
           table_latency_at(table);
}

/* The id of the subject's row, which is added if it is new. NO_ID if the filter leaves it out. */
uint32_t table_row_of(struct profile_table *table, const struct sort_subject *subject);

/* With `children`, this adds the callers' rows and totals, so it must precede their sorting. */
void table_build_nodes(struct profile_table *table);

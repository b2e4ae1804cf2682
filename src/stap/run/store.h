/* The storage of one global: a scalar, or a hash table that remembers the order of insertion.
 *
 * A handler may hold a string or an entry that it then replaces or deletes. So those are not freed
 * at once, but put on a list of garbage that the runtime frees between handlers. */
#pragma once

#include "stap/run/aggregate.h"

/* Zero is 0, the empty string and the empty aggregate. */
union stap_cell {
    int64_t number;
    char *string;
    struct stap_aggregate *aggregate;
};

struct stap_entry {
    struct stap_entry *chain; /* in its bucket */
    uint64_t hash;
    struct stap_entry *older, *newer;
    bool deleted;
    union stap_cell cell;
    union stap_value keys[]; /* followed by the text of those that are strings */
};

typedef VEC(void *) stap_garbage;

struct stap_store {
    const struct stap_variable *variable;
    enum stap_type type;
    union stap_cell scalar;
    uint32_t key_count;
    uint32_t string_keys; /* a bit for each */
    struct stap_entry **buckets;
    size_t bucket_count, count, capacity;
    struct stap_entry *oldest, *newest;
    stap_garbage *garbage;
};

void stap_store_init(struct stap_store *store, struct stap_variable *variable,
                     size_t default_capacity, stap_garbage *garbage);
/* What it held becomes garbage. */
void stap_store_deinit(struct stap_store *store);

struct stap_entry *stap_store_find(const struct stap_store *store, const union stap_value *keys);
/* Finds the entry or adds it. NULL if the array is full and does not wrap. */
struct stap_entry *stap_store_ensure(struct stap_store *store, const union stap_value *keys);
void stap_store_set_string(struct stap_store *store, union stap_cell *cell, const char *text);

/* A slice is the entries whose keys equal `keys`, but for those with a bit in `wild`. */
bool stap_store_matches(const struct stap_store *store, const struct stap_entry *entry,
                        const union stap_value *keys, uint32_t wild);
bool stap_store_contains(const struct stap_store *store, const union stap_value *keys,
                         uint32_t wild);
/* For a scalar, it resets the value. */
void stap_store_delete(struct stap_store *store, const union stap_value *keys, uint32_t wild);

enum {
    STAP_ALL_WILD = (1 << STAP_MOST_KEYS) - 1
};

static inline union stap_value stap_cell_value(const struct stap_store *store, union stap_cell cell)
{
    if (store->type == STAP_STRING)
        return (union stap_value){.string = cell.string ? cell.string : ""};
    return (union stap_value){.number = cell.number};
}

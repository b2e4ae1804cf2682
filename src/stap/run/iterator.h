/* What a foreach goes through: a snapshot, so that its body may change the array. */
#pragma once

#include "stap/run/store.h"

struct stap_item {
    struct stap_entry *entry; /* NULL for a bucket of a histogram */
    union stap_value sorted_by;
    size_t number; /* in the order of insertion, or the bucket's */
    int64_t count; /* the bucket's */
};

struct stap_iterator {
    const struct stap_store *store;
    VEC(struct stap_item) items;
    size_t next;
    int64_t left; /* of the limit */
};

/* These start anew, and keep the iterator's memory. */
void stap_iterate_slice(struct stap_iterator *iterator, const struct stap_store *store,
                        const union stap_value *keys, uint32_t wild, struct stap_order order);
void stap_iterate_histogram(struct stap_iterator *iterator, const struct stap_store *store,
                            const struct stap_aggregate *aggregate, struct stap_order order);
/* Gives the value and then the keys. False at the end. */
bool stap_iterator_next(struct stap_iterator *iterator, union stap_value *values);

/* Distinct stacks and entries, with the indexes that keep them distinct. A profile has one, and
 * each further worker fills another that is merged into it. */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

struct store {
    profile_stack_vec *stacks;
    profile_entry_vec *entries;
    profile_sample_vec *timeline;
    struct map stack_ids, entry_ids;
};

void store_init(struct store *store, profile_stack_vec *stacks, profile_entry_vec *entries,
                profile_sample_vec *timeline);
/* Also frees the three vectors. */
void store_deinit(struct store *store);

/* The stack of `frame` called from `caller`. */
static inline uint32_t store_stack(struct store *store, uint32_t caller, uint32_t frame)
{
    uint64_t *id = map_at(&store->stack_ids, key_pair(caller, frame));
    if (!*id) {
        *id = store->stacks->count;
        VEC_PUSH(store->stacks, (struct profile_stack){caller, frame});
    }
    return (uint32_t)*id;
}

/* Returns the entry's index. */
uint32_t store_add(struct store *store, const struct profile_key *key, uint64_t samples,
                   uint64_t weight);
/* Adds the entries of `from` that are not empty, with their stacks and timeline. */
void store_merge(struct store *store, const struct store *from);

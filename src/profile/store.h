/* Distinct stacks and entries, with the indexes that keep them distinct. A profile has one, and
 * each further worker fills another that is merged into it. */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

enum {
    STORE_QUEUE = 32
};

struct queued_entry {
    struct profile_entry entry;
    uint64_t hash, time;
    uint32_t source; /* in a merge, its index in the other store */
    uint32_t index;  /* once it has been added */
};

struct profile_store {
    profile_stack_vec *stacks;
    profile_entry_vec *entries;
    profile_sample_vec *timeline;
    bool keeps_timeline;
    struct {
        profile_stack_vec stacks;
        profile_entry_vec entries;
        profile_sample_vec timeline;
    } own; /* what those point at, unless the store is the profile's */
    struct map stack_ids, entry_ids;
    /* Entries are added some at a time, so that their waits for memory overlap. */
    struct queued_entry queue[STORE_QUEUE];
    size_t queued;
};

/* A store must not move. The first fills the profile's vectors, and the second its own. */
void store_init(struct profile_store *store, struct profile *profile);
void store_init_private(struct profile_store *store, const struct profile *profile);
/* Also frees the three vectors. */
void store_deinit(struct profile_store *store);

/* The stack of `frame` called from `caller`. New stacks come in runs, each the caller of the next.
 * Those are found by looking next to the caller, which spares most stacks a slot in the map. */
static inline uint32_t store_stack(struct profile_store *store, uint32_t caller, uint32_t frame)
{
    uint64_t next = (uint64_t)caller + 1, *id = &next;
    if (next < store->stacks->count) {
        const struct profile_stack *neighbour = &store->stacks->items[next];
        if (neighbour->caller == caller && neighbour->frame == frame)
            return (uint32_t)next;
        id = map_at(&store->stack_ids, key_pair(caller, frame));
        if (*id)
            return (uint32_t)*id;
    }
    *id = store->stacks->count;
    VEC_PUSH(store->stacks, (struct profile_stack){caller, frame});
    return (uint32_t)*id;
}

/* Adds a sample, which shows in the vectors only after store_flush(). */
void store_add(struct profile_store *store, const struct profile_key *key, uint64_t time,
               uint64_t weight);
void store_flush(struct profile_store *store);
/* Moves the entries of `from` that are not empty, with their stacks and timeline. If the stores are
 * `disjoint`, they are appended, and a later sample joins none of the entries that there are. */
void store_merge(struct profile_store *store, struct profile_store *from, bool disjoint);
/* After entries or stacks were changed in place: drops the empty ones, and indexes the rest. */
void store_rebuild(struct profile_store *store);

#include "profile/store.h"

enum {
    LOOK_AHEAD = 8
};

void store_init(struct store *store, profile_stack_vec *stacks, profile_entry_vec *entries,
                profile_sample_vec *timeline)
{
    *store = (struct store){stacks, entries, timeline};
    VEC_PUSH(stacks, (struct profile_stack){EMPTY_STACK, UINT32_MAX});
}

void store_deinit(struct store *store)
{
    VEC_FREE(store->stacks);
    VEC_FREE(store->entries);
    VEC_FREE(store->timeline);
    map_deinit(&store->stack_ids);
    map_deinit(&store->entry_ids);
}

static uint64_t hash_key(const struct profile_key *key)
{
    uint64_t hash = hash_u64((uintptr_t)key->leaf ^ (uint64_t)key->event << 48);
    hash = hash_u64(hash ^ key_pair(key->task, key->stack));
    return hash ^ key_pair((uint32_t)key->cpu, key->detail);
}

uint32_t store_add(struct store *store, const struct profile_key *key, uint64_t samples,
                   uint64_t weight)
{
    for (uint64_t hash = hash_key(key);; hash++) {
        uint64_t *id = map_at(&store->entry_ids, hash);
        if (!*id) {
            VEC_PUSH(store->entries, (struct profile_entry){*key});
            *id = store->entries->count;
        }
        struct profile_entry *entry = &store->entries->items[*id - 1];
        if (LIKELY(memcmp(&entry->key, key, sizeof *key) == 0)) {
            entry->samples += samples;
            entry->weight += weight;
            return (uint32_t)(*id - 1);
        }
    }
}

void store_merge(struct store *store, const struct store *from)
{
    /* First a flag for each stack that is in use, then its new index. */
    AUTO_FREE uint32_t *stacks = NEW_ARRAY(uint32_t, from->stacks->count);
    VEC_FOREACH (entry, from->entries)
        stacks[entry->key.stack] |= entry->samples || entry->weight;
    for (size_t i = from->stacks->count; i-- > 1;)
        stacks[from->stacks->items[i].caller] |= stacks[i];
    stacks[EMPTY_STACK] = EMPTY_STACK;
    for (size_t i = 1; i < from->stacks->count; i++) {
        const struct profile_stack *stack = &from->stacks->items[i];
        if (stacks[i])
            stacks[i] = store_stack(store, stacks[stack->caller], stack->frame);
    }

    AUTO_FREE uint32_t *entries = NEW_ARRAY(uint32_t, from->entries->count);
    for (size_t i = 0; i < from->entries->count; i++) {
        if (i + LOOK_AHEAD < from->entries->count) {
            struct profile_key next = from->entries->items[i + LOOK_AHEAD].key;
            next.stack = stacks[next.stack];
            map_prefetch(&store->entry_ids, hash_key(&next));
        }
        struct profile_entry entry = from->entries->items[i];
        entry.key.stack = stacks[entry.key.stack];
        entries[i] = entry.samples || entry.weight
                         ? store_add(store, &entry.key, entry.samples, entry.weight)
                         : UINT32_MAX;
    }
    VEC_FOREACH (sample, from->timeline)
        if (entries[sample->entry] != UINT32_MAX)
            VEC_PUSH(store->timeline,
                     (struct profile_sample){sample->time, sample->weight, entries[sample->entry]});
}

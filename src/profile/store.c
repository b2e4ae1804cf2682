#include "profile/store.h"

static void begin(struct profile_store *store)
{
    VEC_PUSH(store->stacks, (struct profile_stack){EMPTY_STACK, UINT32_MAX});
}

void store_init(struct profile_store *store, struct profile *profile)
{
    *store = (struct profile_store){.stacks = &profile->stacks,
                                    .entries = &profile->entries,
                                    .timeline = &profile->timeline,
                                    .keeps_timeline = profile->options.timeline};
    begin(store);
}

static void point_at_own(struct profile_store *store)
{
    store->stacks = &store->own.stacks;
    store->entries = &store->own.entries;
    store->timeline = &store->own.timeline;
}

void store_init_private(struct profile_store *store, const struct profile *profile)
{
    *store = (struct profile_store){.keeps_timeline = profile->options.timeline};
    point_at_own(store);
    begin(store);
}

void store_deinit(struct profile_store *store)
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
    return hash ^ key_pair((uint32_t)key->cpu + (key->wait << 8), key->detail);
}

static struct queued_entry *enqueue(struct profile_store *store, const struct profile_entry *entry)
{
    struct queued_entry *queued = &store->queue[store->queued++];
    queued->entry = *entry;
    queued->hash = hash_key(&entry->key);
    map_prefetch(&store->entry_ids, queued->hash);
    return queued;
}

static uint32_t add_entry(struct profile_store *store, const struct profile_entry *added,
                          uint64_t hash)
{
    for (;; hash++) {
        uint64_t *id = map_at(&store->entry_ids, hash);
        if (!*id) {
            VEC_PUSH(store->entries, (struct profile_entry){.key = added->key});
            *id = store->entries->count;
        }
        struct profile_entry *entry = &store->entries->items[*id - 1];
        if (LIKELY(memcmp(&entry->key, &added->key, sizeof entry->key) == 0)) {
            entry->samples += added->samples;
            entry->weight += added->weight;
            return (uint32_t)(*id - 1);
        }
    }
}

/* Returns how many were queued. */
static size_t drain_queue(struct profile_store *store)
{
    size_t count = store->queued;
    for (size_t i = 0; i < count; i++) {
        uint64_t id = map_get(&store->entry_ids, store->queue[i].hash);
        if (id) {
            prefetch(&store->entries->items[id - 1].key);
            prefetch(&store->entries->items[id - 1].weight);
        }
    }
    for (struct queued_entry *queued = store->queue; queued < store->queue + count; queued++)
        queued->index = add_entry(store, &queued->entry, queued->hash);
    store->queued = 0;
    return count;
}

void store_flush(struct profile_store *store)
{
    size_t count = drain_queue(store);
    for (size_t i = 0; store->keeps_timeline && i < count; i++) {
        const struct queued_entry *queued = &store->queue[i];
        VEC_PUSH(store->timeline, (struct profile_sample){.time = queued->time,
                                                          .weight = queued->entry.weight,
                                                          .entry = queued->index});
    }
}

void store_add(struct profile_store *store, const struct profile_key *key, uint64_t time,
               uint64_t weight)
{
    enqueue(store, &(struct profile_entry){.key = *key, .samples = 1, .weight = weight})->time =
        time;
    if (store->queued == STORE_QUEUE)
        store_flush(store);
}

void store_merge(struct profile_store *store, struct profile_store *from, bool disjoint)
{
    if (disjoint)
        map_deinit(&store->entry_ids);
    map_deinit(&from->stack_ids);
    map_deinit(&from->entry_ids);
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
        struct profile_entry entry = from->entries->items[i];
        entry.key.stack = stacks[entry.key.stack];
        entries[i] = UINT32_MAX;
        if (disjoint) {
            entries[i] = (uint32_t)store->entries->count;
            VEC_PUSH(store->entries, entry);
        } else if (entry.samples || entry.weight) {
            enqueue(store, &entry)->source = (uint32_t)i;
        }
        if (store->queued == STORE_QUEUE || i + 1 == from->entries->count)
            for (size_t k = drain_queue(store); k-- > 0;)
                entries[store->queue[k].source] = store->queue[k].index;
    }
    VEC_FOREACH (sample, from->timeline)
        if (entries[sample->entry] != UINT32_MAX)
            VEC_PUSH(store->timeline, (struct profile_sample){.time = sample->time,
                                                              .weight = sample->weight,
                                                              .entry = entries[sample->entry]});
    store_deinit(from);
    begin(from);
}

void store_rebuild(struct profile_store *store)
{
    AUTO(store_deinit)
    struct profile_store old = {.own = {.stacks = STEAL_VEC(store->stacks),
                                        .entries = STEAL_VEC(store->entries),
                                        .timeline = STEAL_VEC(store->timeline)}};
    point_at_own(&old);
    store_deinit(store);
    begin(store);
    store_merge(store, &old, false);
}

/* A hash map from 64-bit keys to 64-bit values. A zeroed map is empty. A value of 0 means absent,
 * so store an index plus one, a pointer or a count. One writer at a time. */
#pragma once

#include "base/memory.h"

struct map_slot {
    uint64_t key;
    uint64_t value;
};

struct map {
    struct map_slot *slots;
    size_t capacity;
    size_t count;
};

void map_deinit(struct map *map);
void map_clear(struct map *map);
void map_remove(struct map *map, uint64_t key);
void map_grow(struct map *map);

static inline uint64_t hash_u64(uint64_t value)
{
    __uint128_t product = (__uint128_t)value * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(const void *bytes, size_t size);
uint64_t hash_text(const char *text);

static inline uint64_t key_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static inline struct map_slot *map_probe(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1, index = hash_u64(key) & mask;
    while (map->slots[index].value && map->slots[index].key != key)
        index = (index + 1) & mask;
    return &map->slots[index];
}

static inline uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? map_probe(map, key)->value : 0;
}

static inline void map_prefetch(const struct map *map, uint64_t key)
{
    if (map->capacity)
        prefetch(&map->slots[hash_u64(key) & (map->capacity - 1)]);
}

/* The key's value. If it is 0 the key is new, and must be given a value before the next call. */
static inline uint64_t *map_at(struct map *map, uint64_t key)
{
    if (UNLIKELY(map->count * 8 >= map->capacity * 5))
        map_grow(map);
    struct map_slot *slot = map_probe(map, key);
    if (!slot->value) {
        slot->key = key;
        map->count++;
    }
    return &slot->value;
}

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
    return (void *)(uintptr_t)map_get(map, key);
}

static inline void map_set_pointer(struct map *map, uint64_t key, const void *pointer)
{
    *map_at(map, key) = (uintptr_t)pointer;
}

/* `slot` points at each entry in turn, in no particular order. The map must not change meanwhile.
 */
#define MAP_FOREACH(slot, map)                                                                     \
    for (const struct map_slot *(slot) = map_next(map, NULL); (slot); (slot) = map_next(map, slot))
const struct map_slot *map_next(const struct map *map, const struct map_slot *previous);

static inline void *map_slot_pointer(const struct map_slot *slot)
{
    return (void *)(uintptr_t)slot->value;
}

#include "base/map.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_bytes(const void *bytes, size_t size)
{
    return XXH3_64bits(bytes, size);
}

uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

void map_deinit(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

void map_clear(struct map *map)
{
    if (map->count)
        memset(map->slots, 0, map->capacity * sizeof *map->slots);
    map->count = 0;
}

void map_grow(struct map *map)
{
    struct map old = *map;
    map->capacity = MAX(old.capacity * 2, 16);
    /* Not calloc: a fresh page that is read before it is written faults twice, and the second time
     * interrupts every other thread. */
    map->slots = xreallocarray(NULL, map->capacity, sizeof *map->slots);
    memset(map->slots, 0, map->capacity * sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *map_probe(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    size_t mask = map->capacity - 1, index = (size_t)(map_probe(map, key) - map->slots);
    map->slots[index].value = 0;
    map->count--;
    /* Keys that probed past the slot would no longer be found. */
    while (map->slots[index = (index + 1) & mask].value) {
        struct map_slot moved = map->slots[index];
        map->slots[index].value = 0;
        *map_probe(map, moved.key) = moved;
    }
}

const struct map_slot *map_next(const struct map *map, const struct map_slot *previous)
{
    for (size_t i = previous ? (size_t)(previous - map->slots) + 1 : 0; i < map->capacity; i++)
        if (map->slots[i].value)
            return &map->slots[i];
    return NULL;
}

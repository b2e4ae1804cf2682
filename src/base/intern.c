#include "base/intern.h"

void interner_deinit(struct interner *interner)
{
    VEC_FREE(&interner->keys);
    map_deinit(&interner->ids);
    arena_deinit(&interner->arena);
}

/* Keys whose hashes collide take the following hash values. Leaves `hash` at the first free one. */
static uint32_t find(const struct interner *interner, const void *bytes, size_t size,
                     uint64_t *hash)
{
    *hash = hash_bytes(bytes, size);
    for (uint64_t found; (found = map_get(&interner->ids, *hash)); ++*hash) {
        const struct interned *key = &interner->keys.items[found - 1];
        if (key->size == size && (size == 0 || memcmp(key->bytes, bytes, size) == 0))
            return (uint32_t)(found - 1);
    }
    return NO_ID;
}

uint32_t interner_find(const struct interner *interner, const void *bytes, size_t size)
{
    uint64_t hash;
    return find(interner, bytes, size, &hash);
}

uint32_t intern(struct interner *interner, const void *bytes, size_t size)
{
    uint64_t hash;
    uint32_t id = find(interner, bytes, size, &hash);
    if (id != NO_ID)
        return id;
    VEC_PUSH(&interner->keys, (struct interned){arena_copy(&interner->arena, bytes, size), size});
    *map_at(&interner->ids, hash) = interner->keys.count;
    return (uint32_t)(interner->keys.count - 1);
}

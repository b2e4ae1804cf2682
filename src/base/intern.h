/* Numbers distinct byte strings 0, 1, 2... and keeps a copy of each, which never moves. It is also
 * the hash map for strings and structs (without padding): keep the values in a vector by id.
 * A zeroed interner is empty. One writer at a time. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"

#define NO_ID UINT32_MAX

struct interned {
    const void *bytes; /* aligned to 8 and followed by a zero byte */
    size_t size;
};

struct interner {
    VEC(struct interned) keys; /* by id */
    struct map ids;
    struct arena arena;
};

void interner_deinit(struct interner *interner);

/* A new key gets the id `keys.count`. */
uint32_t intern(struct interner *interner, const void *bytes, size_t size);
/* NO_ID if the key was never interned. */
uint32_t interner_find(const struct interner *interner, const void *bytes, size_t size);

static inline void interner_prefetch(const struct interner *interner, const void *bytes,
                                     size_t size)
{
    map_prefetch(&interner->ids, hash_bytes(bytes, size));
}

static inline uint32_t intern_string(struct interner *interner, const char *text)
{
    return intern(interner, text, strlen(text));
}

static inline const void *interner_key(const struct interner *interner, uint32_t id)
{
    return interner->keys.items[id].bytes;
}

/* The one copy of `text`, so that equal strings are equal pointers. */
static inline const char *intern_copy(struct interner *interner, const char *text)
{
    return interner_key(interner, intern_string(interner, text));
}

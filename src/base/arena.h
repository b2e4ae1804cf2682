/* Many allocations with one lifetime. A zeroed arena is empty. One thread at a time. */
#pragma once

#include "base/memory.h"

struct arena {
    struct arena_chunk *chunks;
    char *next;
    size_t left;
    size_t chunk_size;
};

void arena_deinit(struct arena *arena);

/* Zeroed, and aligned to 8 bytes. */
ALLOCATOR void *arena_alloc(struct arena *arena, size_t size);
/* The copy is followed by a zero byte, so it also makes a string of `size` characters. */
ALLOCATOR void *arena_copy(struct arena *arena, const void *memory, size_t size);
ALLOCATOR char *arena_strdup(struct arena *arena, const char *text);
ALLOCATOR PRINTF_LIKE(2) char *arena_printf(struct arena *arena, const char *format, ...);

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))

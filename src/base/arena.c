#include "base/arena.h"

#include <string.h>

enum {
    FIRST_CHUNK = 256,
    LARGEST_CHUNK = 1 << 20
};

struct arena_chunk {
    struct arena_chunk *previous;
    char bytes[];
};

void arena_deinit(struct arena *arena)
{
    while (arena->chunks) {
        struct arena_chunk *previous = arena->chunks->previous;
        free(arena->chunks);
        arena->chunks = previous;
    }
    *arena = (struct arena){0};
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size = ALIGN_UP(MAX(size, 1), 8);
    if (size > arena->left) {
        arena->chunk_size = MIN(MAX(arena->chunk_size * 2, FIRST_CHUNK), LARGEST_CHUNK);
        arena->left = MAX(size, arena->chunk_size);
        struct arena_chunk *chunk = xcalloc(1, sizeof *chunk + arena->left);
        chunk->previous = arena->chunks;
        arena->chunks = chunk;
        arena->next = chunk->bytes;
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_copy(struct arena *arena, const void *memory, size_t size)
{
    void *copy = arena_alloc(arena, size + 1);
    return size ? memcpy(copy, memory, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return arena_strdup(arena, text);
}

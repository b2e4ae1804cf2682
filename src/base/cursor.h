/* The bounds-checked reader that all binary input goes through. A read past the end yields zeros
 * and marks the cursor, so a parser reads a whole structure and then calls cursor_check() once. */
#pragma once

#include "base/memory.h"

#include <byteswap.h>
#include <string.h>

struct cursor {
    const uint8_t *start, *at, *end;
    const char *file; /* for errors */
    uint64_t origin;  /* the offset of `start` in the file */
    bool swap;        /* the data has the other byte order */
    bool overrun;     /* then `at` stays where the read failed */
};

static inline struct cursor cursor_over(const void *bytes, size_t size, const char *file,
                                        uint64_t origin)
{
    const uint8_t *start = bytes ? bytes : (const void *)"";
    return (struct cursor){.start = start,
                           .at = start,
                           .end = start + size,
                           .file = file,
                           .origin = origin,
                           .swap = false,
                           .overrun = false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline uint64_t cursor_offset(const struct cursor *cursor)
{
    return cursor->origin + (uint64_t)(cursor->at - cursor->start);
}

/* The next `size` bytes, or NULL. */
static inline const void *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (UNLIKELY(size > cursor_left(cursor))) {
        cursor->overrun = true;
        cursor->end = cursor->at;
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

/* The next `count` items, or NULL. The count may come from the input. */
static inline const void *cursor_array(struct cursor *cursor, uint64_t count, size_t item_size)
{
    uint64_t size;
    return cursor_bytes(cursor,
                        __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    const uint8_t *byte = cursor_bytes(cursor, 1);
    return byte ? *byte : 0;
}

#define DEFINE_CURSOR_READ(bits)                                                                   \
    static inline uint##bits##_t cursor_u##bits(struct cursor *cursor)                             \
    {                                                                                              \
        uint##bits##_t value = 0;                                                                  \
        const void *bytes = cursor_bytes(cursor, sizeof value);                                    \
        if (bytes)                                                                                 \
            memcpy(&value, bytes, sizeof value);                                                   \
        return cursor->swap ? bswap_##bits(value) : value;                                         \
    }
DEFINE_CURSOR_READ(16)
DEFINE_CURSOR_READ(32)
DEFINE_CURSOR_READ(64)

uint64_t cursor_uleb128(struct cursor *cursor);
int64_t cursor_sleb128(struct cursor *cursor);
/* A string that ends within the input, or "" and an overrun. */
const char *cursor_string(struct cursor *cursor);

/* A cursor over the next `size` bytes. If they are not there, both cursors are overrun. */
struct cursor cursor_take(struct cursor *cursor, uint64_t size);
/* A cursor over `size` bytes at `offset` from the start; overrun if they are not there. */
struct cursor cursor_slice(const struct cursor *cursor, uint64_t offset, uint64_t size);

/* "FILE: offset 0xN: MESSAGE" */
ERROR_CONSTRUCTOR PRINTF_LIKE(2) struct error *cursor_error(const struct cursor *cursor,
                                                            const char *format, ...);
/* Fails, naming `what` was being read, if the cursor is overrun. */
MUST_USE struct error *cursor_check(const struct cursor *cursor, const char *what);

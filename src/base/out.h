/* The output buffer. A zeroed one collects in memory; out_to_fd() and out_open() give one that
 * drains into a descriptor as it fills. A failed write is remembered until out_finish(). */
#pragma once

#include "base/memory.h"

#include <string.h>

struct out {
    char *data;
    size_t length, capacity;
    bool drains, owns_fd;
    int fd;
    int failure;      /* errno of the first failed write */
    const char *path; /* for errors; NULL is standard output */
};

static inline struct out out_to_fd(int fd)
{
    return (struct out){.drains = true, .fd = fd};
}

/* Opens `path` for text, by the rules of output/file.h. NULL and "-" are standard output. */
MUST_USE struct error *out_open(struct out *out, const char *path);
/* Whether it drains into a regular file, where nobody is watching. */
bool out_is_file(const struct out *out);
void out_flush(struct out *out);
/* Flushes and closes, and reports any write that failed. */
MUST_USE struct error *out_finish(struct out *out);
/* Frees the buffer without flushing it. */
void out_deinit(struct out *out);

/* What a memory buffer holds, as a string that lasts until the next write. */
const char *out_peek(struct out *out);
/* The same, for the caller to free. The buffer is left empty. */
ALLOCATOR char *out_take(struct out *out);

void out_make_room(struct out *out, size_t size);

/* Space for `size` bytes. The caller adds what it wrote to `length`. */
static inline char *out_reserve(struct out *out, size_t size)
{
    if (UNLIKELY(size >= out->capacity - out->length))
        out_make_room(out, size);
    return out->data + out->length;
}

static inline void out_bytes(struct out *out, const void *bytes, size_t size)
{
    if (size) {
        memcpy(out_reserve(out, size), bytes, size);
        out->length += size;
    }
}

static inline void out_char(struct out *out, char character)
{
    *out_reserve(out, 1) = character;
    out->length++;
}

/* Our own text, as it is. Names from recordings and users go through out_text(). */
static inline void out_string(struct out *out, const char *text)
{
    out_bytes(out, text, strlen(text));
}

/* Moves what a memory buffer holds to `out`; a large one goes to the descriptor without a copy. */
void out_move(struct out *out, struct out *from);
/* Nothing if `count` is not positive. */
void out_repeat(struct out *out, char character, ptrdiff_t count);
/* Drops the spaces at the end of what has not been drained. */
void out_trim_spaces(struct out *out);
PRINTF_LIKE(2) void out_printf(struct out *out, const char *format, ...);
__attribute__((format(printf, 2, 0))) void out_vprintf(struct out *out, const char *format,
                                                       va_list arguments);

/* Numbers, without printf's cost. As in printf, spaces go on the left to reach `width`, or on the
 * right if it is negative. */
void out_unsigned(struct out *out, uint64_t value, int width);
void out_signed(struct out *out, int64_t value, int width);
void out_hex(struct out *out, uint64_t value, int width);
/* Decimal with leading zeros. */
void out_zero_padded(struct out *out, uint64_t value, int digits);

/* Unsigned LEB128, which protobuf calls a varint. */
static inline void out_uleb128(struct out *out, uint64_t value)
{
    char *to = out_reserve(out, (64 + 6) / 7);
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        to[size++] = (char)(value | 0x80);
    to[size++] = (char)value;
    out->length += size;
}

/* The rest is in escape.c. */

/* Untrusted text: control characters and invalid UTF-8 become \xNN. */
void out_text(struct out *out, const char *text);
void out_text_bytes(struct out *out, const char *text, size_t size);
/* The same, padded to `width` terminal columns in the manner of the numbers. */
void out_text_padded(struct out *out, const char *text, int width);
/* The same, on the left of exactly `width` columns: padded or cut. */
void out_text_fitted(struct out *out, const char *text, size_t width);
/* The same, for text that is wider than `width`, which is over 2: it ends in two dots. */
void out_text_shortened(struct out *out, const char *text, size_t width);
/* As out_printf(), but each %s is untrusted text, whose width is in terminal columns. */
PRINTF_LIKE(2) void out_textf(struct out *out, const char *format, ...);
/* Whether out_text() leaves it as it is, in a column for each byte. */
bool text_is_plain(const char *text, size_t size);
/* The terminal columns that out_text() takes. */
size_t text_width(const char *text);
/* A quoted JSON string that is also safe inside an HTML script element. NULL is null. */
void out_json_string(struct out *out, const char *text);
/* Text or an attribute value in HTML or XML. */
void out_markup(struct out *out, const char *text);
/* One word of a shell command, quoted only if it has to be. */
void out_shell_word(struct out *out, const char *text);
/* One field of a line split by `separator`, quoted as in RFC 4180 only if it has to be. */
void out_csv_field(struct out *out, const char *text, const char *separator);
/* The same in perf's manner: a dot stands for each `separator`, which is not empty. */
void out_separated_field(struct out *out, const char *text, const char *separator);

#include "base/out.h"

#include "base/file.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum {
    DRAIN_SIZE = 64 << 10,
    MOST_DIGITS = 20
};

static void drain(struct out *out, struct out *from)
{
    if (!out->failure)
        out->failure = write_all(out->fd, from->data, from->length);
    from->length = 0;
}

bool out_is_file(const struct out *out)
{
    struct stat status;
    return out->drains && fstat(out->fd, &status) == 0 && S_ISREG(status.st_mode);
}

void out_flush(struct out *out)
{
    if (out->drains)
        drain(out, out);
}

struct error *out_finish(struct out *out)
{
    out_flush(out);
    if (out->owns_fd && close(out->fd) < 0 && !out->failure)
        out->failure = errno;
    out->owns_fd = false;
    if (!out->failure)
        return NULL;
    return error_errno(out->failure, "cannot write %s", out->path ? out->path : "the output");
}

void out_deinit(struct out *out)
{
    if (out->owns_fd)
        close(out->fd);
    free(out->data);
    *out = (struct out){0};
}

void out_make_room(struct out *out, size_t size)
{
    out_flush(out);
    if (size < out->capacity - out->length)
        return;
    size_t least = out->drains ? DRAIN_SIZE : 128;
    out->capacity = MAX(MAX(out->capacity * 2, out->length + size + 1), least);
    out->data = xreallocarray(out->data, out->capacity, 1);
}

const char *out_peek(struct out *out)
{
    *out_reserve(out, 0) = '\0';
    return out->data;
}

char *out_take(struct out *out)
{
    out_peek(out);
    char *text = out->data;
    *out = (struct out){0};
    return text;
}

void out_move(struct out *out, struct out *from)
{
    if (out->drains && from->length >= DRAIN_SIZE / 4) {
        out_flush(out);
        drain(out, from);
    }
    out_bytes(out, from->data, from->length);
    from->length = 0;
}

void out_repeat(struct out *out, char character, ptrdiff_t count)
{
    if (count > 0) {
        memset(out_reserve(out, (size_t)count), character, (size_t)count);
        out->length += (size_t)count;
    }
}

void out_trim_spaces(struct out *out)
{
    while (out->length && out->data[out->length - 1] == ' ')
        out->length--;
}

void out_vprintf(struct out *out, const char *format, va_list arguments)
{
    for (size_t room = 64;;) {
        char *at = out_reserve(out, room);
        va_list copy;
        va_copy(copy, arguments);
        int size = vsnprintf(at, out->capacity - out->length, format, copy);
        va_end(copy);
        room = (size_t)MAX(size, 0);
        if (room < out->capacity - out->length) {
            out->length += room;
            return;
        }
    }
}

void out_printf(struct out *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    out_vprintf(out, format, arguments);
    va_end(arguments);
}

static inline ptrdiff_t decimal_digits(uint64_t value)
{
    /* 1233 / 4096 is log10(2), so the guess is the count or one short of it. */
    static const uint64_t powers[MOST_DIGITS] = {
        0,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
        1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
    };
    int guess = (64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    return guess + (value >= powers[guess]);
}

static inline void put_digits_before(char *end, uint64_t value, unsigned base)
{
#define TEN(tens)                                                                                  \
#tens "0" #tens "1" #tens "2" #tens "3" #tens "4" #tens "5" #tens "6" #tens "7" #tens          \
          "8" #tens "9"
    static const char pairs[] =
        TEN(0) TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) TEN(9);
#undef TEN
    if (base == 16) {
        do
            *--end = "0123456789abcdef"[value % 16];
        while (value /= 16);
        return;
    }
    for (; value >= 100; value /= 100)
        memcpy(end -= 2, pairs + value % 100 * 2, 2);
    if (value >= 10)
        memcpy(end - 2, pairs + value * 2, 2);
    else
        end[-1] = (char)('0' + value);
}

static inline __attribute__((always_inline)) void
put_number(struct out *out, uint64_t value, unsigned base, bool negative, int width, char fill)
{
    /* In place: a copy of bytes that were just stored one by one would wait for them. */
    ptrdiff_t size =
        negative + (base == 16 ? (67 - __builtin_clzll(value | 1)) / 4 : decimal_digits(value));
    out_repeat(out, fill, width - size);
    char *first = out_reserve(out, (size_t)size);
    *first = '-';
    put_digits_before(first + size, value, base);
    out->length += (size_t)size;
    out_repeat(out, fill, -width - size);
}

void out_unsigned(struct out *out, uint64_t value, int width)
{
    put_number(out, value, 10, false, width, ' ');
}

void out_signed(struct out *out, int64_t value, int width)
{
    put_number(out, value < 0 ? -(uint64_t)value : (uint64_t)value, 10, value < 0, width, ' ');
}

void out_hex(struct out *out, uint64_t value, int width)
{
    put_number(out, value, 16, false, width, ' ');
}

void out_zero_padded(struct out *out, uint64_t value, int digits)
{
    put_number(out, value, 10, false, digits, '0');
}

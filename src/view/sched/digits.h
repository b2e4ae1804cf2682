/* Times in fixed columns, for views that print millions of lines. Each is made in a register and
 * stored at once, where time_write() goes digit by digit. */
#pragma once

#include "view/cells.h"

#define EIGHT_DIGITS UINT64_C(100000000)
#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

/* A byte for each digit of a number below EIGHT_DIGITS, the first in the lowest. Each step splits
 * all the parts of the one before with one multiplication. */
static inline uint64_t digits_split(uint64_t value)
{
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & UINT64_C(0x000f000f000f000f);
    return tens | (twos - 10 * tens) << 8;
}

/* As text, with spaces for the leading zeros before the last `kept` digits. */
static inline uint64_t digits_text(uint64_t value, int kept)
{
    uint64_t digits = digits_split(value);
    int blank_bits = __builtin_ctzll(digits | UINT64_C(1) << 8 * (8 - kept)) & ~7;
    return digits | EACH_BYTE(' ') | EACH_BYTE('0' - ' ') << blank_bits;
}

enum {
    DIGITS_ROOM = 32 /* what each of the functions below may store to */
};

/* These return the end of what they wrote, so that a line's place stays in a register. */

static inline char *digits_put(char *to, uint64_t text, size_t size)
{
    memcpy(to, &text, sizeof text);
    return to + size;
}

/* For numbers that overflow their columns. */
__attribute__((cold)) static inline char *digits_put_long(char *to, uint64_t ns, uint64_t unit,
                                                          int decimals, int width)
{
    struct out out = {.data = to, .capacity = DIGITS_ROOM};
    time_write(&out, ns, unit, decimals, width);
    return to + out.length;
}

/* "12.345678", with `width` of at most 8 for the 12. */
static inline char *seconds_put(char *to, uint64_t ns, int width)
{
    uint64_t seconds = ns / NS_PER_S, limit = 1;
    for (int i = 0; i < width; i++)
        limit *= 10;
    if (UNLIKELY(seconds >= limit))
        return digits_put_long(to, ns, NS_PER_S, 6, width);
    to = digits_put(to, digits_text(seconds, 1) >> 8 * (8 - width), (size_t)width);
    return digits_put(to, (digits_text(ns % NS_PER_S / NS_PER_US, 8) >> 16) << 8 | '.', 7);
}

/* "     12.345": a space, and ten columns. */
__attribute__((always_inline)) static inline char *milliseconds_put(char *to, uint64_t ns)
{
    *to++ = ' ';
    if (UNLIKELY(ns / NS_PER_US >= EIGHT_DIGITS))
        return digits_put_long(to, ns, NS_PER_MS, 3, 6);
    uint64_t text = digits_text(ns / NS_PER_US, 4);
    to = digits_put(to, text << 8 | ' ', 6);
    return digits_put(to, text >> 40 << 8 | '.', 4);
}

/* Takes what was written since out_reserve(). */
static inline void digits_commit(struct out *out, const char *end)
{
    out->length = (size_t)(end - out->data);
}

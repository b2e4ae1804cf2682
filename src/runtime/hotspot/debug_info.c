#include "runtime/hotspot/debug_info.h"

/* Pack200's UNSIGNED5, in which a byte below 192 is a number's last. Since Java 20 no byte is zero.
 */
static uint32_t read_unsigned(struct cursor *data, unsigned version)
{
    uint32_t excluded = version >= 20, sum = 0;
    for (unsigned i = 0; i < 5; i++) {
        uint32_t byte = cursor_u8(data);
        sum += (byte - excluded) << 6 * i;
        if (byte < 192)
            break;
    }
    return sum;
}

/* In two's complement. */
static uint32_t read_signed(struct cursor *data, unsigned version)
{
    uint32_t value = read_unsigned(data, version);
    return value >> 1 ^ -(value & 1);
}

size_t hotspot_scopes(struct cursor data, unsigned version, uint32_t offset,
                      struct hotspot_scope scopes[HOTSPOT_DEEPEST_SCOPE])
{
    size_t count = 0;
    while (offset) {
        struct cursor scope = data;
        cursor_bytes(&scope, offset);
        uint32_t outer = read_unsigned(&scope, version), method = read_unsigned(&scope, version);
        int32_t bci = (int32_t)(read_unsigned(&scope, version) - 1);
        /* A scope is written after the one around it. */
        if (scope.overrun || outer >= offset || count == HOTSPOT_DEEPEST_SCOPE)
            return 0;
        scopes[count++] = (struct hotspot_scope){method, bci};
        offset = outer;
    }
    return count;
}

uint32_t hotspot_line(struct cursor table, unsigned version, int32_t bci)
{
    uint32_t wanted = (uint32_t)MAX(bci, 0), start = 0, line = 0, best_start = 0, best = 0;
    for (uint8_t step; (step = cursor_u8(&table));) {
        start += step == UINT8_MAX ? read_signed(&table, version) : step >> 3U;
        line += step == UINT8_MAX ? read_signed(&table, version) : step & 7U;
        if (table.overrun)
            break;
        if (start == wanted)
            return line;
        if (start < wanted && start >= best_start) {
            best_start = start;
            best = line;
        }
    }
    return best;
}

/* A character past U+FFFF is stored as two surrogates of three bytes each. */
static bool put_surrogates(struct out *out, struct cursor *name)
{
    const uint8_t *at = name->at;
    if (cursor_left(name) < 6 || at[0] != 0xed || (at[1] & 0xf0) != 0xa0 || at[3] != 0xed ||
        (at[4] & 0xf0) != 0xb0)
        return false;
    uint32_t point = 0x10000 + ((at[1] & 0xfU) << 16 | (at[2] & 0x3fU) << 10 | (at[4] & 0xfU) << 6 |
                                (at[5] & 0x3fU));
    out_char(out, (char)(0xf0 | point >> 18));
    for (int shift = 12; shift >= 0; shift -= 6)
        out_char(out, (char)(0x80 | (point >> shift & 0x3f)));
    cursor_bytes(name, 6);
    return true;
}

static void put_name(struct out *out, struct cursor name, char slash)
{
    while (cursor_left(&name)) {
        if (put_surrogates(out, &name))
            continue;
        char byte = (char)cursor_u8(&name);
        if (byte == '/')
            byte = slash;
        if (byte)
            out_char(out, byte);
    }
}

void hotspot_put_name(struct out *out, struct cursor name)
{
    put_name(out, name, '/');
}

void hotspot_put_class(struct out *out, struct cursor name)
{
    enum {
        SUFFIX = sizeof "+0x0000000800c01000" - 1
    };
    if (cursor_left(&name) > SUFFIX && memcmp(name.end - SUFFIX, "+0x", 3) == 0)
        name.end -= SUFFIX;
    put_name(out, name, '.');
}

/* The small pieces that several views show alike. */
#pragma once

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "profile/ratio.h"

enum {
    RATIO_WIDTH = 9
};

/* Exactly `width` columns if it fits: "1.25 ", "1.25?" if uncertain, "3.10% " for a rate, "- " if
 * unknown. */
void ratio_write(struct out *out, const struct event_ratio *ratio, struct ratio_value value,
                 int width);
/* {"value":1.25,"uncertain":false}, or null. */
void ratio_write_json(struct out *out, struct ratio_value value);

/* Numbers stay numbers, and a stack is an array of names. */
void value_write_json(struct json *json, const char *key, struct value value);
/* json_item() for a field, which gets "field." before a name that is `taken` by another member. */
struct out *field_start_json(struct json *json, const char *name, const char *const *taken);

/* "0x1f", in quotes, since many readers of JSON round a number of more than 53 bits. */
static inline void address_write_json(struct json *json, const char *key, uint64_t address)
{
    struct out *out = json_item(json, key);
    out_string(out, "\"0x");
    out_hex(out, address, 0);
    out_char(out, '"');
}

/* "12.50%", in the colour of its heat. `width` is that of the number. */
void percent_write(struct out *out, double percent, int width, int decimals, bool colour);

/* "12.345": nanoseconds in `unit`, cut after `decimals`. `width` is that of the 12. It is inline so
 * that its divisions are by constants. */
static inline void time_write(struct out *out, uint64_t ns, uint64_t unit, int decimals, int width)
{
    uint64_t step = unit;
#pragma GCC unroll 9
    for (int i = 0; i < decimals; i++)
        step /= 10;
    out_unsigned(out, ns / unit, width);
    out_char(out, '.');
    out_zero_padded(out, ns % unit / step, decimals);
}

/* Two hexadecimal digits. */
static inline void byte_write(struct out *out, uint8_t byte)
{
    out_bytes(out, (char[]){"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]}, 2);
}

static inline const char *path_shown(const char *path, bool full_paths)
{
    return full_paths ? path : path_basename(path);
}

/* "FILE:LINE" */
void source_place_write(struct out *out, const char *path, unsigned line, bool full_paths);

/* Turns the semicolons from `start` on into colons, since they part the frames of a folded stack.
 */
void folded_name_escape(struct out *text, size_t start);

/* "CALL", from a branch record's flags; empty if they have no type. */
const char *branch_type_name(uint64_t flags);

/* Reads the fields of a tracepoint's or a probe's hit. Nothing is read outside the hit's bytes,
 * whatever the format says. Any thread may call these at any time. */
#pragma once

#include "tracepoint/format.h"

/* A hit's raw data, or a part of it. */
struct tracepoint_bytes {
    const uint8_t *data;
    size_t size;
};

/* A field of at most 8 bytes, with its sign extended if it has one; 0 if the hit is too short. */
uint64_t tracepoint_field_number(const struct tracepoint_field *field, struct tracepoint_bytes hit);
/* Its contents, wherever they are stored; empty if they are not inside the hit. */
struct tracepoint_bytes tracepoint_field_bytes(const struct tracepoint_field *field,
                                               struct tracepoint_bytes hit);
/* An element of those contents, without a sign; 0 if there is none. */
uint64_t tracepoint_element(const struct tracepoint_field *field, struct tracepoint_bytes array,
                            uint64_t index, size_t size);
/* Of the field's kind, or absent. A text, which for an array is "{1,2}", replaces `scratch`. */
struct value tracepoint_field_value(const struct tracepoint_field *field,
                                    struct tracepoint_bytes hit, struct out *scratch);

/* Whether the kernel and perf would not know what to make of it. */
static inline bool tracepoint_field_is_ours(const struct tracepoint_field *field)
{
    return field->companions || field->width || field->kind == VALUE_REAL;
}

void tracepoint_put_value(struct out *out, const struct tracepoint_field *field,
                          struct tracepoint_bytes hit, bool quote_text);
/* As perf shows it: a number in decimal, a pointer in hexadecimal, a string escaped, and another
 * array as its bytes. */
void tracepoint_field_put(struct out *out, const struct tracepoint_field *field,
                          struct tracepoint_bytes hit);
void tracepoint_put_string(struct out *out, struct tracepoint_bytes bytes);
void tracepoint_put_hex(struct out *out, struct tracepoint_bytes bytes, const char *separator);

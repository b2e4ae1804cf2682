/* Writes the fields of protocol buffers. */
#pragma once

#include "base/out.h"

enum {
    PROTOBUF_WIRE_BYTES = 2
};

static inline void protobuf_number(struct out *out, unsigned field, uint64_t value)
{
    if (value) {
        out_uleb128(out, field << 3);
        out_uleb128(out, value);
    }
}

/* A message, a string or packed numbers. Empties `contents`. */
static inline void protobuf_part(struct out *out, unsigned field, struct out *contents)
{
    out_uleb128(out, field << 3 | PROTOBUF_WIRE_BYTES);
    out_uleb128(out, contents->length);
    out_move(out, contents);
}

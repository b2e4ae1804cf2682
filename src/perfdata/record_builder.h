/* Appends records and their fields to a buffer, in our byte order. */
#pragma once

#include "base/out.h"
#include "perfdata/format.h"

static inline void put_u32(struct out *out, uint32_t value)
{
    out_bytes(out, &value, sizeof value);
}

static inline void put_u64(struct out *out, uint64_t value)
{
    out_bytes(out, &value, sizeof value);
}

/* Returns where the record starts. */
static inline size_t record_begin(struct out *out, uint32_t type, uint16_t misc)
{
    struct perf_event_header header = {.type = type, .misc = misc};
    out_bytes(out, &header, sizeof header);
    return out->length - sizeof header;
}

/* Sets the size of the record that runs from `start` to the end of the buffer. */
static inline void record_set_size(struct out *out, size_t start)
{
    uint16_t size = (uint16_t)(out->length - start);
    memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

/* Pads it first. If it is too long to be a record, drops it and returns false. */
static inline bool record_end(struct out *out, size_t start)
{
    out_repeat(out, 0, (ptrdiff_t)((start - out->length) % 8));
    if (out->length - start > RECORD_SIZE_MAX) {
        out->length = start;
        return false;
    }
    record_set_size(out, start);
    return true;
}

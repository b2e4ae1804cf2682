/* Encodes features, in our byte order. */
#pragma once

#include "base/out.h"
#include "perfdata/recording.h"

static inline void put_u32(struct out *out, uint32_t value)
{
    out_bytes(out, &value, sizeof value);
}

static inline void put_u64(struct out *out, uint64_t value)
{
    out_bytes(out, &value, sizeof value);
}

void put_feature_string(struct out *out, const char *text);
/* Starts a record. record_end() pads it, and returns false if it is too long to be one. */
size_t record_begin(struct out *out, uint32_t type, uint16_t misc);
bool record_end(struct out *out, size_t start);

/* The size of the oldest version of perf_event_attr that holds what all the events use. */
uint32_t smallest_attr_size(const struct recording *recording);
void put_attr(struct out *out, const struct recording_event *event, uint32_t size);
void put_build_id_record(struct out *out, const struct recording_build_id *entry);

/* Appends a feature's contents, from the recording's fields where it has them parsed, and returns
 * whether the recording has it. With `brief`, an event is listed with its first id only. */
bool put_feature(struct out *out, const struct recording *recording, enum feature_id id,
                 bool brief);

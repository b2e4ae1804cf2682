/* Encodes features, in our byte order. */
#pragma once

#include "perfdata/record_builder.h"
#include "perfdata/recording.h"

void put_feature_string(struct out *out, const char *text);

/* The size of the oldest version of perf_event_attr that holds what all the events use. */
uint32_t smallest_attr_size(const struct recording *recording);
void put_attr(struct out *out, const struct recording_event *event, uint32_t size);
void put_build_id_record(struct out *out, const struct recording_build_id *entry);

/* Appends a feature's contents, from the recording's fields where it has them parsed, and returns
 * whether the recording has it. With `brief`, an event is listed with its first id only. */
bool put_feature(struct out *out, const struct recording *recording, enum feature_id id,
                 bool brief);

/* Turns what a machine of the other byte order wrote into ours, in place. */
#pragma once

#include "perfdata/recording.h"

void swap_attr(struct event_attr *attr);
/* `record` holds the `size` bytes that its header says. A tracepoint's raw data keeps its order,
 * which its format knows, and so do the bodies of perf's own records. */
void swap_record(const struct recording *recording, uint8_t *record, size_t size);
/* False if we do not know the feature's layout. It may shorten `size` to the part that we know. */
MUST_USE bool swap_feature(enum feature_id id, uint8_t *data, size_t *size);

/* A recording's events, as `evlist` shows them. */
#pragma once

#include "base/out.h"
#include "capture/counters.h"
#include "perfdata/recording.h"

struct event_list_style {
    bool frequency, attributes, groups, trace_fields;
};

void event_list_write(struct out *out, const struct recording *recording,
                      const struct event_list_style *style);
/* "NAME{cycles,instructions}" */
void event_group_write(struct out *out, const struct recording *recording,
                       const struct recording_event *leader);

/* For -v, on stderr. */
void evlist_describe_live(const struct recording *recording, uint64_t ring_size, bool attrs);
void evlist_describe_counters(const struct counters *counters);
/* The reply to evlist on the control channel, on stderr. */
void evlist_write_counters(const struct counters *counters, bool attrs);

/* A table looks through all of a profile's entries, so one for each of many events would take
 * quadratic time. This gives each span of events a profile that has only its own entries. */
#pragma once

#include "base/sort.h"
#include "view/report.h"

/* Set `whole`, and zero the rest. */
struct span_profiles {
    const struct profile *whole;
    VEC(struct keyed) by_span; /* a span's first event, and an entry's index */
    struct profile part;
};

void span_profiles_deinit(struct span_profiles *profiles);

/* For a span that report_next_span() gave. It lasts until the next call. */
const struct profile *span_profile(struct span_profiles *profiles, const struct report *report,
                                   struct event_span span);

/* Counts a recording's records by type, and its samples by event. */
#pragma once

#include "perfdata/reader.h"

struct event_census {
    uint64_t samples, lost;
};

struct census {
    uint64_t total, unknown;
    uint64_t by_type[RECORD_PERF_END];
    struct event_census *by_event;
};

/* Reads all the records. Deinitialise the census also after an error. */
MUST_USE struct error *census_take(struct census *census, struct reader *reader);
void census_deinit(struct census *census);

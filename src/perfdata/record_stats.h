/* Counts a recording's records by type, and its samples by event. */
#pragma once

#include "perfdata/reader.h"

struct event_stats {
    uint64_t samples, lost;
};

struct record_stats {
    uint64_t total, unknown;
    uint64_t by_type[RECORD_PERF_END];
    struct event_stats *by_event;
};

/* Reads all the records. Deinitialise the result also after an error. */
MUST_USE struct error *record_stats_read(struct record_stats *stats,
                                         struct perfdata_reader *reader);
void record_stats_deinit(struct record_stats *stats);

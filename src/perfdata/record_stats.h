/* Counts a recording's records by type, and its samples by event. */
#pragma once

#include "perfdata/reader.h"
#include "perfdata/sample.h"
#include "perfdata/sideband.h"

struct event_stats {
    uint64_t samples, lost;
};

struct record_stats {
    uint64_t total, unknown;
    uint64_t by_type[RECORD_PERF_END];
    struct event_stats *by_event;
};

void record_stats_init(struct record_stats *stats, const struct recording *recording);
void record_stats_add_sample(struct record_stats *stats, const struct sample *sample);
void record_stats_add_other(struct record_stats *stats, const struct sideband *record);
void record_stats_merge(struct record_stats *stats, const struct record_stats *more,
                        const struct recording *recording);
/* After the last record: the compressed ones, which only the reader has seen. */
void record_stats_complete(struct record_stats *stats, const struct perfdata_reader *reader);

/* All of that, for all the records. Deinitialise the result also after an error. */
MUST_USE struct error *record_stats_read(struct record_stats *stats,
                                         struct perfdata_reader *reader);
void record_stats_deinit(struct record_stats *stats);

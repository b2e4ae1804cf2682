/* Reads what `stat record` wrote, ours or perf's, back into counters and their readings. */
#pragma once

#include "count/aggregator.h"
#include "perfdata/reader.h"

/* All but `moment` is settled when the first round is handed over. */
struct stored_counts {
    const char *subject;
    enum count_aggregation aggregation; /* as it was asked for, like the next ones */
    int cache_level;
    const char *cpu_type;
    bool has_intervals, summary, no_scale, no_merge, hides_idle_threads;
    struct target target;
    struct counters counters; /* they have no descriptors */
    struct count_machine machine;
    struct count_moment moment;
};

/* Gets each interval, and then the totals. */
typedef struct error *stored_counts_visitor(void *context, const struct stored_counts *counts,
                                            bool is_total);

MUST_USE struct error *stored_counts_read(struct perfdata_reader *reader,
                                          stored_counts_visitor *visit, void *context);

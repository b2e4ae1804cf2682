/* Reads counters, scales what was multiplexed, and sums them into the rows of a table. */
#pragma once

#include "base/map.h"
#include "count/count.h"

/* What one counter showed when it was last read, and where that goes. */
struct counter_reader {
    const struct counter_set *set;
    int fd;
    size_t row;
    size_t share;     /* meters that split one task's time between them have the same */
    size_t time_base; /* for a thread on chosen CPUs, the share of its aggregator_time_base */
    uint64_t reading[3];
};

struct aggregator {
    const struct count_options *options; /* the caller sets these, and zeroes the rest */
    const struct metric_plan *metrics;   /* or NULL */
    struct count_table table;
    VEC(struct counter_reader) counter_readers;
    size_t share_count;
    struct map row_by_key, place_by_cpu;
    struct arena arena;
};

/* To be counted too where threads are followed on only some CPUs. It gets no row. */
extern const struct event aggregator_time_base;

void aggregator_deinit(struct aggregator *aggregator);

/* Starts on the counters of a new run. Rows go on from run to run. */
void aggregator_attach(struct aggregator *aggregator, const struct counters *counters);

/* Adds to each row's mean what was counted since the last call. `usage` may be NULL. */
MUST_USE struct error *aggregator_read(struct aggregator *aggregator, uint64_t elapsed_ns,
                                       const struct rusage *usage);
/* Forgets the means, as each interval does. */
void aggregator_clear(struct aggregator *aggregator);

/* Shows the rows, in order and with their metrics. */
MUST_USE struct error *aggregator_show(struct aggregator *aggregator,
                                       const struct count_sink *sink);

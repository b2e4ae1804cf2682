/* Reads counters, scales what was multiplexed, and sums them into the rows of a table. */
#pragma once

#include "base/map.h"
#include "count/count.h"

/* What one counter showed when it was last read, and where that goes. */
struct meter {
    const struct counter_set *set;
    int fd;
    size_t row;
    size_t share;     /* meters that split one task's time between them have the same */
    size_t time_base; /* for a thread on chosen CPUs, the share of its tally_time_base */
    uint64_t reading[3];
};

struct tally {
    const struct count_options *options; /* the caller sets this, and zeroes the rest */
    struct count_table table;
    VEC(struct meter) meters;
    size_t share_count;
    struct map row_by_key, place_by_cpu;
    struct arena arena;
};

/* To be counted too where threads are followed on only some CPUs. It gets no row. */
extern const struct event tally_time_base;

void tally_deinit(struct tally *tally);

/* Starts on the counters of a new run. Rows go on from run to run. */
void tally_attach(struct tally *tally, const struct counters *counters);

/* Adds to each row's mean what was counted since the last call. `usage` may be NULL. */
MUST_USE struct error *tally_read(struct tally *tally, uint64_t elapsed_ns,
                                  const struct rusage *usage);
/* Forgets the means, as each interval does. */
void tally_clear(struct tally *tally);

/* Shows the rows, in order and with their metrics. */
MUST_USE struct error *tally_show(struct tally *tally, const struct count_sink *sink);

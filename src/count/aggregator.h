/* Takes the readings of counters, scales what was multiplexed, and sums them into the rows of a
 * table. */
#pragma once

#include "capture/counters.h"
#include "count/count.h"
#include "count/topology.h"

/* As read(2) gives it, and recordings hold it. */
struct counter_reading {
    uint64_t value, enabled, running;
};

/* Nanoseconds. */
struct count_times {
    uint64_t elapsed; /* while the events were on */
    bool has_usage;
    uint64_t user, system;
};

/* How far a run has come. */
struct count_moment {
    VEC(struct counter_reading) readings; /* of each counter of each set, in their order */
    struct count_times times;
    uint64_t since_start;
};

/* What one counter showed when it was last read, and where that goes. */
struct counter_reader {
    const struct counter_set *set;
    struct counter counter;
    size_t index; /* into the readings */
    size_t row;
    size_t share;     /* meters that split one task's time between them have the same */
    size_t time_base; /* for a thread on chosen CPUs, the share of its aggregator_time_base */
    struct counter_reading reading;
};

struct aggregator {
    const struct count_options *options; /* the caller sets these, and zeroes the rest */
    const struct metric_plan *metrics;   /* or NULL */
    const struct count_machine *machine; /* NULL for this one */
    bool hides_idle_threads;
    struct count_table table;
    uint64_t elapsed; /* at the last reading */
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

/* Adds to each row's mean what was counted since the last call. */
void aggregator_add(struct aggregator *aggregator, const struct count_moment *moment);
/* Forgets the means, as each interval does. */
void aggregator_clear(struct aggregator *aggregator);

/* Shows the rows, in order and with their metrics. */
MUST_USE struct error *aggregator_show(struct aggregator *aggregator,
                                       const struct count_sink *sink);
/* Shows what was counted since the last call. */
MUST_USE struct error *aggregator_show_interval(struct aggregator *aggregator,
                                                const struct count_moment *moment,
                                                const struct count_sink *sink);

/* What a row of the set shows until it has a count. */
enum count_state counter_set_state(const struct counter_set *set);
/* The name of its rows. With `merged`, those are of all the PMUs that its event is spread over. */
const char *counter_set_name(const struct counter_set *set, bool merged, struct arena *arena);
/* Zeros if the times do not tell. */
struct counter_reading tool_reading(enum event_tool tool, const struct count_times *times);

/* What `stat` found, ready to be drawn. */
#pragma once

#include "base/vec.h"

enum count_aggregation {
    AGGREGATE_ALL,
    AGGREGATE_THREAD,
    AGGREGATE_CPU,
    AGGREGATE_CORE,
    AGGREGATE_CACHE,
    AGGREGATE_CLUSTER,
    AGGREGATE_DIE,
    AGGREGATE_SOCKET,
    AGGREGATE_NODE,
};

/* A thread, a CPU or a set of CPUs. */
struct count_place {
    enum count_aggregation kind;
    uint64_t key;      /* unique within the kind, and in the order of output */
    const char *label; /* "CPU3", "S0-D0-C1", "cc1-4321"; "" for everything */
};

/* The mean of some runs. */
struct count_mean {
    double value;
    double squares; /* of the deviations, summed */
    unsigned count;
};

void mean_add(struct count_mean *mean, double value);
/* The standard error of the mean, and the same in percent of it. */
double mean_error(const struct count_mean *mean);
double mean_error_percent(const struct count_mean *mean);

enum count_state {
    COUNT_NOT_COUNTED, /* it never ran */
    COUNT_COUNTED,
    COUNT_NOT_SUPPORTED,
    COUNT_NOT_PERMITTED,
};

enum count_threshold {
    THRESHOLD_UNKNOWN,
    THRESHOLD_KEPT,
    THRESHOLD_PASSED, /* the value is worth a look */
};

struct count_metric {
    const char *unit; /* NULL if there is no metric */
    double value;
    int decimals;
    bool percent;
    double multiple; /* of a rate: 1000 for K/sec; else 0 */

    /* For one of the tables' metrics, whose value is NaN if it could not be worked out. */
    const struct topdown_node *node;
    enum count_threshold threshold;
    bool is_bottleneck;
};

struct count_row {
    const struct event *event;
    size_t event_index;
    const char *name;
    const char *cgroup; /* or NULL */
    struct count_place place;
    unsigned cpu_count; /* that went into it */
    enum count_state state;
    struct count_mean count;            /* before the event's scale */
    struct count_mean running, enabled; /* nanoseconds; the count is an estimate if they differ */
    struct count_metric metric;
    bool only_metric; /* its count is not to be shown */
};

struct count_table {
    VEC(struct count_row) rows;
    enum count_aggregation aggregation;
    bool has_cgroups;
    bool metrics_are_estimates; /* some events of -M or --topdown were multiplexed */
    const char *subject;        /* "'make'", "process id '12'" */

    bool is_interval;
    uint64_t time_ns; /* of an interval's end */

    struct count_mean elapsed; /* seconds, like the rest */
    VEC(double) elapsed_by_run;
    bool has_usage;
    struct count_mean user, system;
};

static inline bool count_is_estimate(const struct count_row *row)
{
    return row->state == COUNT_COUNTED && row->running.value < row->enabled.value;
}

/* Counting events over a command, threads or CPUs: all of `stat` but the drawing. */
#pragma once

#include "capture/run_control.h"
#include "count/metric_plan.h"
#include "count/table.h"

struct count_options {
    struct capture_selection selection;
    struct run_control_options run_control;

    struct metric_request metrics;
    int detail;     /* how many sets of cache events to add, up to 3 */
    bool no_events; /* only take the time */
    bool no_inherit;
    bool all_user, all_kernel;
    const char *cpu_type;        /* count only on this kind of core; or NULL */
    const char *for_each_cgroup; /* names or regular expressions; or NULL */

    enum count_aggregation aggregation;
    int cache_level; /* 0 for the last */
    bool no_merge;   /* a row for each PMU of an event that is spread over several */
    bool no_scale;
    bool by_place; /* only metrics are shown: keep the rows of each CPU or thread together */

    int repeat;                 /* 0 for ever */
    const char *before, *after; /* shell commands around each run; or NULL */
    bool sync;
    uint64_t interval_ns; /* or 0 */
    int interval_count;   /* or 0 */
    bool summary;         /* totals after the intervals */
    int verbose;
    bool stderr_is_parsed; /* it has CSV or JSON, so advice would be in the way */

    const char *recording; /* where `stat record` stores the readings; or NULL */
    char **command_line;   /* ours, for its header */
};

struct counters;

struct count_sink {
    /* Gets each interval, and the totals. */
    struct error *(*show)(void *context, const struct count_table *table);
    void *context;
    /* If `verbose` is over 1, it is told what is about to be opened. */
    void (*describe)(const struct counters *counters);
};

/* `command` ends with NULL, and may be empty. Adds the default events to the selection. `status`
 * becomes that of the last run. */
MUST_USE struct error *count_run(struct count_options *options, char **command,
                                 const struct count_sink *sink, int *status);

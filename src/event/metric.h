/* The figures that are derived from counts of events, such as instructions per cycle. `stat` works
 * them out from counters, and `report` and `annotate` from samples. */
#pragma once

#include "event/event.h"
#include "event/metrics/formula.h"

enum {
    METRIC_MOST_INPUTS = 2
};

struct metric_input {
    uint32_t type; /* PERF_TYPE_MAX for a placeholder, which any event may fill */
    uint64_t config;
    enum event_tool tool; /* its times are in seconds */
};

struct metric {
    const char *formula; /* its names are events; the figure is shown beside the first */
    const char *unit;    /* what follows it in `stat` */
    const char *column;  /* its title in a profile, or NULL if it is not shown there */
    int decimals;
    bool percent; /* a fraction that is shown as a percentage */
    struct formula compiled;
    struct metric_input inputs[METRIC_MOST_INPUTS]; /* in the formula's order */
};

enum metric_index {
    METRIC_QUOTIENT, /* of any two events */
    METRIC_RATE,     /* of any event, for each second on a CPU */
    METRIC_FIRST_NAMED,
};

/* NULL past the last. */
const struct metric *metric_at(size_t index);

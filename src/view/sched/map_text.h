/* `sched map`: a column for each CPU and a line for each switch, in perf's layout. */
#pragma once

#include "sched/tracker.h"

/* Empty lists ask for nothing. */
struct map_style {
    bool compact;
    bool always_names; /* and not only when a thread's name is new */
    int_vec cpus;      /* whose switches are shown */
    string_vec names;  /* of the threads that are shown */
    bool fuzzy;        /* a name may be part of a thread's */
    bool colour;
    int_vec marked_cpus, marked_tids;
};

MUST_USE struct error *map_text_write(struct out *out, struct sched_tracker *tracker,
                                      const struct map_style *style);

/* What formulas ask about the machine that we run on. */
#pragma once

#include "event/event.h"
#include "event/metrics/library.h"

/* An event of a formula: one for each PMU that counts it, or none and the reason. */
struct machine_counter {
    struct event *events;
    size_t count;
    const char *failure;
};

struct this_machine {
    /* The caller sets these, and zeroes the rest. */
    struct event_list *list; /* lends its PMUs and its arena, and gets no events */
    bool counts_cpus;        /* and not tasks */
    const int_vec *cpus;     /* those that it counts then */

    struct map counters, facts;
};

void this_machine_deinit(struct this_machine *machine);
/* The machine must outlive the library. */
MUST_USE struct error *this_machine_library(struct this_machine *machine,
                                            struct metric_library *library);
/* Each text is resolved once. */
const struct machine_counter *this_machine_counter(struct this_machine *machine, const char *text);
double this_machine_fact(struct this_machine *machine, const char *name);

/* From a command's options and each event's own parameters to the attrs that sample them. */
#pragma once

#include "capture/counters.h"

enum {
    DEFAULT_FREQUENCY = 4000
};

/* What `wall` adds to WALL_CLOCK_NAME. */
#define WALL_SWITCH_NAME "wall-switches"

#define HIGHEST_FREQUENCY UINT64_MAX /* -F max */

/* Zeros are the defaults. */
struct sampling_options {
    uint64_t frequency, period; /* with neither, tracepoints sample every hit */
    bool strict_frequency;
    bool paced; /* see coverage/pacer.h; for the default event, at no given rate */
    struct call_graph call_graph; /* -g is CALL_GRAPH_DWARF */
    bool keep_stacks;             /* the stack dumps will be stored, not unwound */
    bool kernel_chains_only, user_chains_only;
    bool kernel_only, user_only;
    uint64_t branch_sample_type;
    uint64_t sample_type;                         /* PERF_SAMPLE_ bits to add to the usual ones */
    uint64_t user_registers, interrupt_registers; /* masks */
    bool running_time;
    bool no_samples;
    enum tristate inherit;
    bool has_clock;
    clockid_t clock;
    bool data_mappings, switch_events, namespaces;
    bool thread_counts;    /* see thread_counts.h */
    bool clock_for_cycles; /* if they are the only event, and have no counter */
    bool outside_wakeups;  /* see bpf/outside_wakeups.h */
    bool wall;             /* also sample the stacks that block, and record the switches */
};

/* Adds the events that the options imply: the default one if there is none, and those of `wall`. */
MUST_USE struct error *sampling_add_events(const struct sampling_options *options,
                                           struct capture_selection *selection, bool quiet);

/* Completes the attr of each set, and adds the set that tracks tasks and mappings. Every record
 * gets RING_SAMPLE_TYPE, whatever its event says, because rings are merged by it. */
MUST_USE struct error *sampling_plan(const struct sampling_options *options,
                                     struct counters *counters, bool quiet);

/* The options' call graph, with what the event's own parameters override. */
struct call_graph sampling_call_graph(const struct sampling_options *options,
                                      const struct event *event);
/* The clock of the records: CLOCK_MONOTONIC, which JIT runtimes use too, unless one was chosen. */
clockid_t sampling_clock(const struct sampling_options *options);

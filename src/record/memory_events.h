/* The events with which this machine samples loads and stores: Intel's PEBS or AMD's IBS. */
#pragma once

#include "event/event.h"

#define LATENCY_NOT_CHOSEN UINT64_MAX

struct memory_event_choice {
    bool loads, stores;
    uint64_t least_latency; /* of loads, in cycles, or LATENCY_NOT_CHOSEN */
    bool one_level;         /* only user space or only the kernel will be sampled */
};

/* Appends them, or says what the machine lacks. `has_latencies` tells whether their weight is a
 * PERF_SAMPLE_WEIGHT_STRUCT. */
MUST_USE struct error *memory_events_add(struct event_list *list,
                                         const struct memory_event_choice *choice,
                                         bool *has_latencies);

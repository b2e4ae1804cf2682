/* The kernel's perf ABI, with what is newer than the headers that we build against. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

/* A perf_event_attr of any size so far. Fields past `base` are reached by their offsets. */
struct event_attr {
    struct perf_event_attr base;
    uint64_t newer[8];
};

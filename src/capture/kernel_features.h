/* What this kernel and its PMUs can do, found by trying and never from a version number. */
#pragma once

#include "capture/counters.h"

struct kernel_features {
    bool build_ids;       /* mapping records carry them */
    bool kernel_symbols;  /* records for the code of BPF programs and trampolines */
    bool lost_counts;     /* PERF_FORMAT_LOST */
    bool inherited_reads; /* PERF_SAMPLE_READ on inherited events */
    bool kernel_sampling; /* this user may observe the kernel */
    uint64_t highest_frequency;
    uint32_t deepest_chain; /* of those that the kernel walks */
};

struct kernel_features kernel_features_probe(void);

/* An event that does nothing, and that any user of perf events may open on a thread of theirs. */
struct perf_event_attr dummy_attr(void);
/* Sets `size` to the smallest that holds the attr, which the oldest kernels and readers accept. */
void attr_set_size(struct event_attr *attr);

/* After the kernel refused a set on `cpu` with `code`, gives up the next thing that the user did
 * not ask for by name. False if there is none. */
bool event_open_fallback(struct counter_set *set, int cpu, int code, struct arena *arena);

/* Whether the PMU ever finds room for a group that opens. A watchdog can hold a counter for good.
 */
bool group_gets_scheduled(const struct counter_set *leader, size_t size);

/* What a recorder missed, other than samples that found no room. Each is a PERF_RECORD_LOST with
 * its kind in bits 13 and 14 of `misc`, which the kernel leaves at zero and perf does not read. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

enum mishap {
    MISHAP_NONE,     /* plain lost samples */
    MISHAP_TRACKING, /* records of tasks and mappings */
    MISHAP_SKIPPED,  /* hits of tracepoints that came while an eBPF program ran */
    MISHAP_EVICTED,  /* pinned events that the kernel took off the PMU */
    MISHAP_COUNT,
};

enum {
    MISHAP_SHIFT = 13
};

struct mishaps {
    uint64_t counts[MISHAP_COUNT];
};

static inline enum mishap mishap_of(uint16_t misc)
{
    return (enum mishap)((misc >> MISHAP_SHIFT) % MISHAP_COUNT);
}

static inline uint16_t mishap_misc(enum mishap mishap)
{
    return (uint16_t)(mishap << MISHAP_SHIFT);
}

void mishaps_add(struct mishaps *sum, const struct mishaps *more);
/* Appends a phrase for each kind that happened. */
void mishaps_describe(const struct mishaps *mishaps, struct arena *arena, string_vec *phrases);

/* What a recorder missed, other than samples that found no room. Each is a PERF_RECORD_LOST with
 * its kind in bits 13 and 14 of `misc`, which the kernel leaves at zero and perf does not read. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

enum loss_kind {
    LOSS_SAMPLES,    /* plain lost samples */
    LOSS_TRACKING,   /* records of tasks and mappings */
    LOSS_SKIPPED,    /* hits of tracepoints that came while an eBPF program ran */
    LOSS_EVICTED,    /* pinned events that the kernel took off the PMU */
    LOSS_UNFOLLOWED, /* programs that changed their privileges; stored as in perfdata/cpu_time.h */
    LOSS_OUTLIVING,  /* processes that still ran when the command ended; stored likewise */
    LOSS_KIND_COUNT,
};

enum {
    LOSS_KIND_SHIFT = 13,
    LOSS_KIND_MASK = 3
};

struct loss_counts {
    uint64_t counts[LOSS_KIND_COUNT];
};

static inline enum loss_kind loss_kind_of(uint16_t misc)
{
    return (enum loss_kind)((misc >> LOSS_KIND_SHIFT) & LOSS_KIND_MASK);
}

static inline uint16_t loss_kind_misc(enum loss_kind loss_kind)
{
    return (uint16_t)(loss_kind << LOSS_KIND_SHIFT);
}

void loss_counts_add(struct loss_counts *sum, const struct loss_counts *more);
/* Appends a phrase for each kind that happened. */
void loss_counts_describe(const struct loss_counts *losses, struct arena *arena,
                          string_vec *phrases);

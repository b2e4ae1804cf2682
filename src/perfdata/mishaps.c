#include "perfdata/mishaps.h"

#include <inttypes.h>

void mishaps_add(struct mishaps *sum, const struct mishaps *more)
{
    for (size_t i = 0; i < MISHAP_COUNT; i++)
        sum->counts[i] += more->counts[i];
}

void mishaps_describe(const struct mishaps *mishaps, struct arena *arena, string_vec *phrases)
{
    const uint64_t *counts = mishaps->counts;
    if (counts[MISHAP_TRACKING])
        VEC_PUSH(phrases, arena_printf(arena,
                                       "%" PRIu64 " records of tasks and mappings were lost, so "
                                       "some names may be wrong",
                                       counts[MISHAP_TRACKING]));
    if (counts[MISHAP_SKIPPED])
        VEC_PUSH(phrases, arena_printf(arena,
                                       "the kernel skipped up to %" PRIu64 " tracepoint hits that "
                                       "interrupted eBPF, which SONDE_STACKS=dump avoids",
                                       counts[MISHAP_SKIPPED]));
    if (counts[MISHAP_EVICTED])
        VEC_PUSH(phrases, "a pinned event found no free counter and stopped, so pin fewer events");
}

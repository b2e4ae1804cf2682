#include "perfdata/loss_counts.h"

#include <inttypes.h>

void loss_counts_add(struct loss_counts *sum, const struct loss_counts *more)
{
    for (size_t i = 0; i < LOSS_KIND_COUNT; i++)
        sum->counts[i] += more->counts[i];
}

void loss_counts_describe(const struct loss_counts *losses, struct arena *arena,
                          string_vec *phrases)
{
    const uint64_t *counts = losses->counts;
    if (counts[LOSS_TRACKING])
        VEC_PUSH(phrases, arena_printf(arena,
                                       "%" PRIu64 " records of tasks and mappings were lost, so "
                                       "some names may be wrong",
                                       counts[LOSS_TRACKING]));
    if (counts[LOSS_SKIPPED])
        VEC_PUSH(phrases, arena_printf(arena,
                                       "the kernel skipped up to %" PRIu64 " tracepoint hits that "
                                       "interrupted eBPF, which SONDE_STACKS=dump avoids",
                                       counts[LOSS_SKIPPED]));
    if (counts[LOSS_EVICTED])
        VEC_PUSH(phrases, "a pinned event found no free counter and stopped, so pin fewer events");
    if (counts[LOSS_UNFOLLOWED])
        VEC_PUSH(phrases,
                 arena_printf(arena,
                              "%" PRIu64 " setuid program%s could not be followed, which "
                              "needs root",
                              counts[LOSS_UNFOLLOWED], counts[LOSS_UNFOLLOWED] > 1 ? "s" : ""));
    if (counts[LOSS_OUTLIVING])
        VEC_PUSH(phrases,
                 arena_printf(arena,
                              "%" PRIu64 " process%s outlived the command, and later work is "
                              "missing (have the command wait for its children, or attach with -p)",
                              counts[LOSS_OUTLIVING], counts[LOSS_OUTLIVING] > 1 ? "es" : ""));
}

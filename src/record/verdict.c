#include "record/verdict.h"

#include <inttypes.h>

enum {
    NOTABLE_CUT_PERCENT = 5,
    FEWEST_NOTABLE_CUTS = 10
};

static struct out *clause(struct out *out, size_t start)
{
    if (out->length > start)
        out_string(out, "; ");
    return out;
}

static void put_losses(const struct verdict *verdict, struct out *out, size_t start)
{
    const struct live_losses *losses = &verdict->losses;
    if (losses->samples)
        out_printf(clause(out, start), "lost %" PRIu64 " samples (%.1f%%): sample less often, or %s",
                   losses->samples,
                   100.0 * (double)losses->samples / (double)(losses->samples + verdict->samples),
                   losses->ring_limited ? "allow larger rings with 'ulimit -l'"
                                        : "enlarge the rings with -m");
    if (losses->tracking)
        out_printf(clause(out, start),
                   "lost %" PRIu64 " records of tasks and mappings, so some names may be wrong",
                   losses->tracking);
    if (verdict->throttles)
        out_printf(clause(out, start),
                   "the kernel throttled sampling %" PRIu64 " times: sample less often",
                   verdict->throttles);
}

static void put_cuts(const struct verdict *verdict, struct out *out, size_t start)
{
    const uint64_t *by_end = verdict->stacks_by_end;
    uint64_t cut = 0;
    enum unwind_end commonest = UNWIND_WHOLE + 1;
    for (enum unwind_end end = commonest; end < UNWIND_END_COUNT; end++) {
        cut += by_end[end];
        commonest = by_end[end] > by_end[commonest] ? end : commonest;
    }
    uint64_t all = cut + by_end[UNWIND_WHOLE];
    if (cut >= FEWEST_NOTABLE_CUTS && cut * 100 >= all * NOTABLE_CUT_PERCENT)
        out_printf(clause(out, start), "%.0f%% of the stacks miss their root, mostly as %s",
                   100.0 * (double)cut / (double)all, unwind_end_name(commonest));
}

void verdict_put(const struct verdict *verdict, struct out *out)
{
    size_t start = out->length;
    put_losses(verdict, out, start);
    put_cuts(verdict, out, start);
    if (verdict->lacks_blocking_stacks)
        out_string(clause(out, start),
                   "waiting time is per thread, without the stacks that blocked: those need "
                   "CAP_PERFMON or kernel.perf_event_paranoid=1");
}

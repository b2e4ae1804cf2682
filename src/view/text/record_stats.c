#include "view/text/record_stats.h"

#include <inttypes.h>

static void put_count(struct out *out, const char *name, uint64_t count, uint64_t total)
{
    if (!count)
        return;
    out_printf(out, "%20s events: %10" PRIu64, name, count);
    if (total)
        out_printf(out, "  (%4.1f%%)", 100.0 * (double)count / (double)total);
    out_char(out, '\n');
}

void record_stats_write(struct out *out, const struct record_stats *stats,
                        const struct recording *recording)
{
    out_printf(out, "\nAggregated stats:\n%20s events: %10" PRIu64 "\n", "TOTAL", stats->total);
    for (uint32_t type = 0; type < RECORD_PERF_END; type++)
        put_count(out, record_type_name(type), stats->by_type[type], stats->total);
    put_count(out, "UNKNOWN", stats->unknown, stats->total);
    VEC_FOREACH (event, &recording->events) {
        const struct event_stats *counts = &stats->by_event[(*event)->index];
        if (!counts->samples && !counts->lost)
            continue;
        out_textf(out, "%s stats:\n", (*event)->name);
        put_count(out, "SAMPLE", counts->samples, 0);
        put_count(out, "LOST_SAMPLES", counts->lost, 0);
    }
}

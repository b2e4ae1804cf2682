#include "view/census.h"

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

void census_write(struct out *out, const struct census *census, const struct recording *recording)
{
    out_printf(out, "\nAggregated stats:\n%20s events: %10" PRIu64 "\n", "TOTAL", census->total);
    for (uint32_t type = 0; type < RECORD_PERF_END; type++)
        put_count(out, record_type_name(type), census->by_type[type], census->total);
    put_count(out, "UNKNOWN", census->unknown, census->total);
    VEC_FOREACH (event, &recording->events) {
        const struct event_census *counts = &census->by_event[(*event)->index];
        if (!counts->samples && !counts->lost)
            continue;
        out_text(out, (*event)->name);
        out_string(out, " stats:\n");
        put_count(out, "SAMPLE", counts->samples, 0);
        put_count(out, "LOST_SAMPLES", counts->lost, 0);
    }
}

#include "view/script/script_counts.h"

#include "count/file_reader.h"

#include <inttypes.h>

struct counts_script {
    struct out *out;
    bool started;
};

static struct error *put_round(void *context, const struct stored_counts *counts, bool is_total)
{
    struct counts_script *script = context;
    if (!script->started)
        out_printf(script->out, "%3s %8s %15s %15s %15s %15s %s\n", "CPU", "THREAD", "VAL", "ENA",
                   "RUN", "TIME", "EVENT");
    script->started = true;
    if (is_total && counts->has_intervals)
        return NULL;
    const struct counter_reading *next = counts->moment.readings.items;
    VEC_FOREACH (set, &counts->counters.sets) {
        VEC_FOREACH (counter, &set->counters) {
            out_textf(script->out,
                      "%3d %8d %15" PRIu64 " %15" PRIu64 " %15" PRIu64 " %15" PRIu64 " %s\n",
                      counter->cpu, counter->thread.tid, next->value, next->enabled, next->running,
                      counts->moment.since_start, set->name);
            next++;
        }
    }
    out_flush(script->out);
    return NULL;
}

struct error *script_write_counts(struct out *out, struct perfdata_reader *reader)
{
    return stored_counts_read(reader, put_round, &(struct counts_script){.out = out});
}

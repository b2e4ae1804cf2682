#include "capture/totals.h"

#include <unistd.h>

#define NOTABLY_LESS 0.95

struct counter_totals counter_totals_read(const struct counter_set *set,
                                          const struct target *target)
{
    uint64_t format = set->attr.read_format;
    bool timed = format & PERF_FORMAT_TOTAL_TIME_RUNNING;
    struct counter_totals totals = {0};
    VEC_FOREACH (counter, &set->counters) {
        uint64_t words[5] = {0}; /* the count, both times or neither, the id, the losses */
        if (format & PERF_FORMAT_GROUP || read(counter->fd, words, sizeof words) < 0)
            break;
        totals.count += words[0];
        totals.enabled += timed ? words[1] : 0;
        totals.running += timed ? words[2] : 0;
        totals.lost += words[timed ? 4 : 2];
    }
    if (set->counters.count && set->counters.items->thread.tid > 0) {
        /* A thread's counter for one CPU is enabled while the thread runs on any. Where some CPUs
         * have none, time on those cannot be told from time without a turn. */
        bool everywhere = target->cpus.count == target->online_cpus.count &&
                          (!set->event->cpu_count || set->event->cpu_count >= target->cpus.count);
        totals.enabled = everywhere ? totals.enabled / target->cpus.count : totals.running;
    }
    totals.multiplexed = (double)totals.running < NOTABLY_LESS * (double)totals.enabled;
    return totals;
}

#include "capture/counter_totals.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define NOTABLY_LESS 0.95

enum {
    LARGEST_READ = 16 << 10 /* the kernel refuses groups that would need more */
};

/* A group is read as a whole from any member, so the counter's own entry is found by its id. */
static void add_counter(struct counter_totals *totals, const struct counter *counter,
                        uint64_t format)
{
    int fd = counter->fd;
    uint64_t words[LARGEST_READ / sizeof(uint64_t)], id = 0;
    ssize_t size = read(fd, words, sizeof words);
    totals->evicted |= size == 0;
    if (size <= 0)
        return;
    size_t times = format & PERF_FORMAT_TOTAL_TIME_RUNNING ? 2 : 0;
    bool has_lost = format & PERF_FORMAT_LOST;
    const uint64_t *count = words, *own_id = words + 1 + times;
    if (format & PERF_FORMAT_GROUP) {
        ioctl(fd, PERF_EVENT_IOC_ID, &id);
        count = own_id;
        for (uint64_t left = words[0]; left > 1 && count[1] != id; left--)
            count += 2 + has_lost;
        own_id = count + 1;
    }
    totals->count += *count;
    totals->enabled += times ? words[1] : 0;
    totals->running += times ? words[2] : 0;
    totals->lost += has_lost && !counter->filtered ? own_id[1] : 0;
}

struct counter_totals counter_totals_read(const struct counter_set *set,
                                          const struct target *target)
{
    struct counter_totals totals = {0};
    VEC_FOREACH (counter, &set->counters)
        add_counter(&totals, counter, set->attr.read_format);
    if (set->counters.count && set->counters.items->thread.tid > 0) {
        /* A thread's counter for one CPU is enabled while the thread runs on any. Where some CPUs
         * have none, time on those cannot be told from time without a turn. */
        bool everywhere = target->cpus.count == target->online_cpus.count &&
                          (!set->event->cpu_count || set->event->cpu_count >= target->cpus.count);
        totals.enabled = everywhere ? totals.enabled / target->cpus.count : totals.running;
    }
    totals.multiplexed =
        !set->tracking && (double)totals.running < NOTABLY_LESS * (double)totals.enabled;
    return totals;
}

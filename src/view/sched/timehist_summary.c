#include "view/sched/timehist_text.h"

#include "base/sort.h"
#include "view/cells.h"

#include <inttypes.h>

enum {
    RULE_WIDTH = 117
};

static void put_time(struct out *out, uint64_t ns, int width)
{
    out_char(out, ' ');
    time_write(out, ns, NS_PER_MS, 3, width - 1 - (int)strlen(".000"));
}

static void put_heading(struct out *out, bool of_idle_time, bool of_waits)
{
    const char *title = "Runtime", *units = "      (msec)       %";
    const char *columns = " sched-in     run-time    min-run     avg-run     max-run  stddev  "
                          "migrations";
    if (of_idle_time) {
        title = "Idle-time";
        columns = "sched-out    idle-time   min-idle    avg-idle    max-idle  stddev  migrations";
    } else if (of_waits) {
        title = "Wait-time";
        columns = " sched-in     run-time      sleep      iowait     preempt       delay";
        units = "      (msec)       (msec)";
    }
    out_printf(out, "\n%s summary\n%*s  parent  %s\n", title, TIMEHIST_TASK_WIDTH, "comm", columns);
    out_printf(out, "%*s            (count)       (msec)     (msec)      (msec)%s\n",
               TIMEHIST_TASK_WIDTH, "", units);
    out_repeat(out, '-', RULE_WIDTH);
    out_char(out, '\n');
}

static void put_thread(struct out *out, const struct sched_thread *thread,
                       const struct turn_totals *totals, bool of_waits)
{
    AUTO_FREE char *label = timehist_task_label(&thread->task);
    out_text_padded(out, label, TIMEHIST_TASK_WIDTH);
    out_printf(out, "   %5d  %9" PRIu64, thread->parent, totals->count);
    put_time(out, totals->run, 13);
    if (of_waits) {
        put_time(out, totals->asleep, 11);
        put_time(out, totals->uninterruptible, 12);
        put_time(out, totals->preempted, 12);
        put_time(out, totals->delay, 12);
    } else {
        put_time(out, totals->shortest, 11);
        put_time(out, totals->run / totals->count, 12);
        put_time(out, totals->longest, 12);
        out_printf(out, " %7.2f %7" PRIu64, turn_totals_spread(totals), totals->migrations);
    }
    out_char(out, '\n');
}

/* Returns how many idle turns there were. */
static uint64_t put_idle_times(struct out *out, const struct timehist *timehist)
{
    uint64_t count = 0, span = timehist->end - timehist->start;
    out_string(out, "\nIdle stats:\n");
    const int_vec *chosen = &timehist->options->filter->cpus;
    for (size_t i = 0; i < sched_tracker_cpu_count(timehist->tracker); i++) {
        if (chosen->count && !numbers_contain(chosen, (int)i))
            continue;
        if (i >= timehist->cpus.count || !timehist->cpus.items[i].is_seen) {
            out_printf(out, "    CPU %2zu had no switches\n", i);
            continue;
        }
        const struct timehist_cpu *cpu = &timehist->cpus.items[i];
        out_printf(out, "    CPU %2zu idle for", i);
        put_time(out, cpu->idle.run, 11);
        out_printf(out, "  msec  (%6.2f%%)\n",
                   100.0 * (double)cpu->idle.run / (double)MAX(span, 1));
        count += cpu->idle.count;
    }
    return count;
}

static void put_idle_causes(struct out *out, const struct timehist *timehist)
{
    int32_t cpu = -1;
    VEC_FOREACH (cause, &timehist->idle_causes) {
        if (!cause->count)
            continue;
        if (cause->cpu != cpu) {
            out_printf(out, "%s\n  CPU %2d:", cpu < 0 ? "\nIdle stats by callchain:" : "",
                       cause->cpu);
            cpu = cause->cpu;
            put_time(out, timehist->cpus.items[cpu].idle.run, 10);
            out_string(out, "  msec\n  Idle time (msec)     Count  Callchains\n  ----------------  "
                            "--------  --------------------------------------------------\n");
        }
        put_time(out, cause->time, 18);
        out_printf(out, " %9" PRIu64 "  ", cause->count);
        timehist_put_stack(out, cause->stack);
        out_char(out, '\n');
    }
}

void timehist_summary_write(struct out *out, const struct timehist *timehist, bool of_waits)
{
    const struct timehist_options *options = timehist->options;
    of_waits &= !options->idle_only;
    put_heading(out, options->idle_only, of_waits);
    AUTO_VEC VEC(struct keyed) order = {0};
    for (size_t i = 0; i < timehist->threads.count; i++)
        if (timehist->threads.items[i].count)
            VEC_PUSH(&order, (struct keyed){~timehist->threads.items[i].run, i});
    sort_keyed(order.items, order.count);
    uint64_t turns = 0, run = 0;
    VEC_FOREACH (entry, &order) {
        const struct turn_totals *totals = &timehist->threads.items[entry->value];
        put_thread(out, timehist->tracker->threads.all.items[entry->value], totals, of_waits);
        turns += totals->count;
        run += totals->run;
    }
    if (timehist_selects_threads(options))
        return;
    if (!timehist->tracker->events.target_only)
        turns += put_idle_times(out, timehist);
    put_idle_causes(out, timehist);
    out_printf(out, "\n    Total number of unique tasks: %zu\n", order.count);
    out_printf(out, "Total number of context switches: %" PRIu64 "\n", turns);
    out_string(out, "           Total run time (msec):");
    put_time(out, run, 7);
    out_string(out, "\n    Total scheduling time (msec):");
    put_time(out, timehist->end - timehist->start, 7);
    out_printf(out, "  (x %zu)\n", sched_tracker_cpu_count(timehist->tracker));
}

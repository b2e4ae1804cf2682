#include "sched/timehist.h"

#include "base/text.h"

#include <math.h>

void timehist_deinit(struct timehist *timehist)
{
    VEC_FREE(&timehist->threads);
    VEC_FREE(&timehist->cpus);
    VEC_FREE(&timehist->idle_causes);
    VEC_FREE(&timehist->frames);
    VEC_FREE(&timehist->is_scheduler);
    interner_deinit(&timehist->cause_ids);
}

bool timehist_selects_threads(const struct timehist_options *options)
{
    const struct sample_filter *filter = options->filter;
    return filter->pids.count || filter->tids.count || filter->comms.count ||
           options->priorities.count;
}

double turn_totals_spread(const struct turn_totals *totals)
{
    double count = (double)totals->count;
    if (totals->count < 2 || totals->mean == 0)
        return 0;
    return 100 * sqrt(totals->squares / (count - 1) / count) / totals->mean;
}

static void add_run(struct turn_totals *totals, uint64_t duration)
{
    totals->shortest = totals->count++ ? MIN(totals->shortest, duration) : duration;
    totals->longest = MAX(totals->longest, duration);
    totals->run += duration;
    double deviation = (double)duration - totals->mean;
    totals->mean += deviation / (double)totals->count;
    totals->squares += deviation * ((double)duration - totals->mean);
}

static void add_waits(struct turn_totals *totals, const struct sched_turn *turn)
{
    totals->delay += turn->delay;
    if (turn->waited_in == 'R')
        totals->preempted += turn->wait;
    else if (turn->waited_in == 'D')
        totals->uninterruptible += turn->wait;
    else
        totals->asleep += turn->wait;
}

static bool passes(const struct timehist *timehist, const struct sched_thread *thread)
{
    const struct timehist_options *options = timehist->options;
    if (LIKELY(!timehist_selects_threads(options)))
        return true;
    return sample_filter_passes_task(options->filter, &thread->task) &&
           (!options->priorities.count || numbers_contain(&options->priorities, thread->priority));
}

static bool is_scheduler(struct timehist *timehist, const struct code_function *function)
{
    static const char *const names[] = {
        "perf_trace_sched_switch", "__traceiter_sched_switch", "__schedule", "schedule",
        "preempt_schedule",        "__sched_text_start"};
    uint8_t *known = SCHED_ITEM(&timehist->is_scheduler, function->id);
    if (!*known) {
        bool found = false;
        for (size_t i = 0; function->level == LEVEL_KERNEL && i < COUNT_OF(names); i++)
            found |= text_equals_nullable(function->raw_name, names[i]);
        *known = 1 + found;
    }
    return *known - 1;
}

/* It lasts until the next one. */
static struct timehist_stack take_stack(struct timehist *timehist,
                                        const struct sched_departure *departure)
{
    size_t depth = (size_t)timehist->options->stack_depth;
    if (!depth || !departure->resolver || !departure->thread->task.tid)
        return (struct timehist_stack){0};
    struct location_set *locations = timehist->tracker->pipeline->system->locations;
    const struct sample_stack *stack = resolver_stack(departure->resolver);
    timehist->frames.count = 0;
    for (size_t i = 0; i < stack->count && timehist->frames.count < depth; i++) {
        const struct code_function *function =
            location_function(locations, resolver_frame(departure->resolver, stack->frames[i]));
        if (!is_scheduler(timehist, function))
            VEC_PUSH(&timehist->frames, function);
    }
    return (struct timehist_stack){timehist->frames.items, timehist->frames.count};
}

static void note_idle_cause(struct timehist *timehist, const struct sched_departure *departure,
                            struct timehist_cpu *cpu)
{
    cpu->last_thread = departure->thread;
    cpu->last_cause = 0;
    size_t depth = take_stack(timehist, departure).count;
    if (!depth)
        return;
    /* The CPU's idle task ends the key, so that each CPU has causes of its own. */
    VEC_PUSH(&timehist->frames, (const void *)departure->next);
    uint32_t id = intern(&timehist->cause_ids, timehist->frames.items,
                         timehist->frames.count * VEC_ITEM_SIZE(&timehist->frames));
    struct idle_cause *cause = SCHED_ITEM(&timehist->idle_causes, id);
    cause->stack = (struct timehist_stack){interner_key(&timehist->cause_ids, id), depth};
    cause->cpu = departure->cpu;
    cpu->last_cause = id + 1;
}

/* False if nobody is known to have left the CPU idle, or the filter leaves that thread out. */
static bool blame_idle_time(struct timehist *timehist, struct timehist_cpu *cpu, uint64_t duration)
{
    if (!cpu->last_thread || !passes(timehist, cpu->last_thread))
        return false;
    add_run(SCHED_ITEM(&timehist->threads, cpu->last_thread->index), duration);
    if (cpu->last_cause) {
        timehist->idle_causes.items[cpu->last_cause - 1].time += duration;
        timehist->idle_causes.items[cpu->last_cause - 1].count++;
    }
    return true;
}

static void count_turn(struct timehist *timehist, const struct sched_departure *departure,
                       struct timehist_cpu *cpu, struct time_range span)
{
    timehist->start = timehist->start ? MIN(timehist->start, span.start) : span.start;
    timehist->end = MAX(timehist->end, span.end);
    const int_vec *cpus = &timehist->options->filter->cpus;
    if (cpus->count && !numbers_contain(cpus, departure->cpu))
        return;
    const struct sched_thread *thread = departure->thread;
    struct timehist_turn turn = {
        .departure = departure, .end = span.end, .duration = span.end - span.start};
    cpu->is_seen = true;
    bool keeps_totals = timehist->options->keeps_totals;
    if (keeps_totals && !thread->task.tid)
        add_run(&cpu->idle, turn.duration);
    if (timehist->options->idle_only) {
        if (thread->task.tid || !blame_idle_time(timehist, cpu, turn.duration))
            return;
    } else if (!passes(timehist, thread)) {
        return;
    } else if (keeps_totals && thread->task.tid) {
        struct turn_totals *totals = SCHED_ITEM(&timehist->threads, thread->index);
        add_run(totals, turn.duration);
        add_waits(totals, &thread->turn);
    }
    if (timehist->view.turn) {
        turn.stack = take_stack(timehist, departure);
        timehist->view.turn(timehist->view.context, &turn);
    }
}

static void take_departure(void *context, const struct sched_departure *departure)
{
    struct timehist *timehist = context;
    const struct sample_filter *filter = timehist->options->filter;
    struct timehist_cpu *cpu = SCHED_ITEM(&timehist->cpus, departure->cpu);
    uint64_t start = departure->thread->turn.start;
    struct time_range span = {start ? start : departure->time, departure->time};
    if (!filter->times.count)
        count_turn(timehist, departure, cpu, span);
    VEC_FOREACH (range, &filter->times)
        if (range->start <= span.end && span.start <= range->end)
            count_turn(
                timehist, departure, cpu,
                (struct time_range){MAX(span.start, range->start), MIN(span.end, range->end)});
    cpu->last_thread = NULL;
    if (timehist->options->idle_only && departure->next && !departure->next->task.tid)
        note_idle_cause(timehist, departure, cpu);
}

static bool shows(const struct timehist *timehist, const struct sched_action *action)
{
    return !timehist->options->idle_only &&
           sample_filter_in_scope(timehist->options->filter, action->time, action->cpu) &&
           (passes(timehist, action->by) || passes(timehist, action->thread));
}

static void take_wakeup(void *context, const struct sched_action *wakeup)
{
    struct timehist *timehist = context;
    if (shows(timehist, wakeup))
        timehist->view.wakeup(timehist->view.context, wakeup);
}

static void take_migration(void *context, const struct sched_action *migration)
{
    struct timehist *timehist = context;
    const struct sample_filter *filter = timehist->options->filter;
    /* A move is the thread's and not one CPU's, so any of the chosen ones will do. */
    if (sample_filter_in_scope(filter, migration->time,
                               filter->cpus.count ? filter->cpus.items[0] : migration->cpu))
        SCHED_ITEM(&timehist->threads, migration->thread->index)->migrations++;
    if (timehist->view.migration && shows(timehist, migration))
        timehist->view.migration(timehist->view.context, migration);
}

static void take_loss(void *context, uint64_t time, int32_t cpu, uint64_t count)
{
    struct timehist *timehist = context;
    if (timehist->view.loss && sample_filter_in_scope(timehist->options->filter, time, cpu))
        timehist->view.loss(timehist->view.context, time, cpu, count);
}

static int compare_causes(const void *first, const void *second)
{
    const struct idle_cause *a = first, *b = second;
    return a->cpu != b->cpu ? COMPARE(a->cpu, b->cpu) : COMPARE(b->time, a->time);
}

struct error *timehist_run(struct timehist *timehist, struct sched_tracker *tracker,
                           const struct timehist_options *options, const struct timehist_view *view)
{
    *timehist = (struct timehist){.options = options, .tracker = tracker, .view = *view};
    struct error *error = sched_tracker_run(
        tracker, &(struct sched_observer){.context = timehist,
                                          .out = view->out,
                                          .wants_stacks = options->stack_depth &&
                                                          (view->turn || options->idle_only),
                                          .wants_next_comm = view->wants_next_comm,
                                          .departure = take_departure,
                                          .wakeup = view->wakeup ? take_wakeup : NULL,
                                          .migration = take_migration,
                                          .loss = take_loss});
    VEC_SORT(&timehist->idle_causes, compare_causes);
    return error;
}

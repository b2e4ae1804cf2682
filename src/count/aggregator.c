#include "count/aggregator.h"

#include "base/clock.h"
#include "count/metric_rows.h"
#include "count/metrics.h"
#include "count/plan.h"
#include "event/access.h"

#define NOWHERE SIZE_MAX

void aggregator_deinit(struct aggregator *aggregator)
{
    VEC_FREE(&aggregator->table.rows);
    VEC_FREE(&aggregator->table.elapsed_by_run);
    VEC_FREE(&aggregator->counter_readers);
    map_deinit(&aggregator->row_by_key);
    map_deinit(&aggregator->place_by_cpu);
    arena_deinit(&aggregator->arena);
}

static struct count_place place_of(struct aggregator *aggregator, const struct event *event,
                                   const struct counter *counter)
{
    enum count_aggregation kind = aggregator->options->aggregation;
    if (kind == AGGREGATE_CPU && event->per_core)
        kind = AGGREGATE_CORE;
    if (kind == AGGREGATE_THREAD && counter->thread.tid >= 0)
        return (struct count_place){.kind = kind, .key = counter->thread.tid};
    if (kind <= AGGREGATE_THREAD || counter->cpu < 0)
        return (struct count_place){.kind = AGGREGATE_ALL, .key = 0, .label = ""};
    struct count_place *place =
        map_get_pointer(&aggregator->place_by_cpu, key_pair(kind, counter->cpu));
    if (!place) {
        place = ARENA_NEW(&aggregator->arena, struct count_place);
        *place = place_of_cpu(aggregator->machine, counter->cpu, kind,
                              aggregator->options->cache_level, &aggregator->arena);
        map_set_pointer(&aggregator->place_by_cpu, key_pair(kind, counter->cpu), place);
    }
    return *place;
}

static bool has_other_state(const struct counters *counters, const struct counter_set *set)
{
    if (!set->event->cpu_count)
        return false;
    VEC_FOREACH (other, &counters->sets)
        if (other->event->logical == set->event->logical && other->failure != set->failure)
            return true;
    return false;
}

enum count_state counter_set_state(const struct counter_set *set)
{
    if (!set->failure)
        return COUNT_NOT_COUNTED;
    return open_failure_is_unsupported(set->failure) ? COUNT_NOT_SUPPORTED : COUNT_NOT_PERMITTED;
}

const char *counter_set_name(const struct counter_set *set, bool merged, struct arena *arena)
{
    const struct event *event = set->event;
    const char *name = merged ? event->logical_name : event->name;
    bool narrowed = set->attr.exclude_kernel && !event->attr.exclude_kernel && !set->failure;
    return narrowed ? event_name_with_modifiers(arena, name, "u") : name;
}

static size_t row_for(struct aggregator *aggregator, const struct counters *counters, size_t index,
                      const struct counter *counter)
{
    const struct count_options *options = aggregator->options;
    const struct counter_set *set = &counters->sets.items[index];
    const struct event *event = set->event;
    /* An event that failed on only one kind of core must not pass for the whole. */
    bool merges = !has_other_state(counters, set) && !options->no_merge && !options->cpu_type &&
                  (options->aggregation != AGGREGATE_CPU || !event->uncore);
    struct count_place place = place_of(aggregator, event, counter);
    const uint64_t key[] = {merges ? event->logical : index, place.key};
    uint64_t *slot = map_at(&aggregator->row_by_key, hash_bytes(key, sizeof key));
    if (*slot)
        return *slot - 1;
    *slot = aggregator->table.rows.count + 1;

    struct arena *arena = &aggregator->arena;
    pid_t tid = counter->thread.tid;
    if (!place.label)
        place.label =
            arena_printf(arena, "%s-%d", thread_name(aggregator->machine, tid, arena), tid);
    struct count_row row = {
        .event = event,
        .event_index = index,
        .name = counter_set_name(set, merges, arena),
        .cgroup = set->cgroup,
        .place = place,
        .state = counter_set_state(set),
    };
    aggregator->table.has_cgroups |= set->cgroup != NULL;
    VEC_PUSH(&aggregator->table.rows, row);
    return aggregator->table.rows.count - 1;
}

/* An event that has no counter still has a row wherever the others do. */
static void add_empty_rows(struct aggregator *aggregator, const struct counters *counters,
                           size_t index)
{
    const struct target *target = counters->target;
    if (target->kind == TARGET_CPUS && !counters->sets.items[index].event->tool)
        VEC_FOREACH (cpu, &target->cpus)
            row_for(aggregator, counters, index,
                    &(struct counter){.cpu = *cpu, .thread = {-1, -1}});
    else if (target->kind == TARGET_CPUS && target->cpus.count)
        row_for(aggregator, counters, index,
                &(struct counter){.cpu = target->cpus.items[0], .thread = {-1, -1}});
    else if (target->threads.count)
        row_for(aggregator, counters, index,
                &(struct counter){.cpu = -1, .thread = target->threads.items[0]});
}

const struct event aggregator_time_base = {
    .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY},
    .name = "dummy",
    .logical_name = "dummy",
    .logical = UINT32_MAX,
    .group_size = 1,
};

/* The counters of one event on one thread have a share in common. A CPU's has its own. */
static size_t share_for(struct aggregator *aggregator, struct map *shares,
                        const struct event *event, pid_t tid)
{
    if (tid < 0)
        return aggregator->share_count++;
    uint64_t *share = map_at(shares, key_pair(event->logical, tid));
    if (!*share)
        *share = ++aggregator->share_count;
    return *share - 1;
}

void aggregator_attach(struct aggregator *aggregator, const struct counters *counters)
{
    AUTO(map_deinit) struct map shares = {0};
    AUTO(map_deinit) struct map row_cpus = {0};
    aggregator->table.aggregation = aggregator->options->aggregation;
    aggregator->counter_readers.count = aggregator->share_count = aggregator->elapsed = 0;
    size_t readings = 0;
    VEC_FOREACH (row, &aggregator->table.rows)
        row->cpu_count = 0;
    VEC_FOREACH (set, &counters->sets) {
        const struct event *event = set->event;
        size_t index = set - counters->sets.items, before = aggregator->counter_readers.count;
        bool shown = event != &aggregator_time_base &&
                     event_is_on_cpu_type(event, aggregator->options->cpu_type);
        VEC_FOREACH (counter, &set->counters) {
            pid_t tid = counter->thread.tid;
            size_t reading = readings++;
            if (!event_covers_thread(event, counters->target, counter->thread.pid))
                continue;
            struct counter_reader counter_reader = {.set = set,
                                                    .counter = *counter,
                                                    .index = reading,
                                                    .row = NOWHERE,
                                                    .share =
                                                        share_for(aggregator, &shares, event, tid),
                                                    .time_base = NOWHERE};
            if (tid >= 0 && counter->cpu >= 0)
                counter_reader.time_base =
                    share_for(aggregator, &shares, &aggregator_time_base, tid);
            if (shown) {
                counter_reader.row = row_for(aggregator, counters, index, counter);
                uint64_t *seen = map_at(&row_cpus, key_pair(counter_reader.row, counter->cpu));
                aggregator->table.rows.items[counter_reader.row].cpu_count += !(*seen)++;
            }
            VEC_PUSH(&aggregator->counter_readers, counter_reader);
        }
        if (shown && aggregator->counter_readers.count == before && !event->optional)
            add_empty_rows(aggregator, counters, index);
    }
}

/* On a hybrid CPU a task has a counter for each kind of core. Each is enabled all the time and runs
 * for its part, so only the time that none of them ran was lost to multiplexing. */
struct time_share {
    uint64_t enabled, running;
    size_t last_row; /* plus one */
};

struct sum {
    double count, enabled, running;
    double unseen; /* the enabled time of counters that never ran */
};

/* Returns the change. */
static struct counter_reading take_reading(struct counter_reader *counter_reader,
                                           const struct count_moment *moment)
{
    struct counter_reading before = counter_reader->reading;
    struct counter_reading now = moment->readings.items[counter_reader->index];
    counter_reader->reading = now;
    return (struct counter_reading){
        .value = now.value - (counter_reader->set->event->snapshot ? 0 : before.value),
        .enabled = now.enabled - before.enabled,
        .running = now.running - before.running};
}

/* A thread's counter is also enabled while the thread runs on CPUs that -C left out. */
static uint64_t time_on_chosen_cpus(const struct counter_reader *counter_reader,
                                    const struct time_share *own, const struct time_share *base)
{
    uint32_t type = counter_reader->set->attr.type;
    bool multiplexes =
        type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT && type != PERF_TYPE_BREAKPOINT;
    /* The two were not switched on and off at quite the same moment. */
    bool lost_time = own->running < base->running - base->running / 1000;
    return multiplexes && lost_time ? base->running : own->running;
}

static void sum_counters(struct aggregator *aggregator, const struct count_moment *moment,
                         struct sum *sums)
{
    AUTO_FREE struct counter_reading *changes =
        NEW_ARRAY(struct counter_reading, aggregator->counter_readers.count);
    AUTO_FREE struct time_share *shares = NEW_ARRAY(struct time_share, aggregator->share_count);
    for (size_t i = 0; i < aggregator->counter_readers.count; i++) {
        struct time_share *share = &shares[aggregator->counter_readers.items[i].share];
        changes[i] = take_reading(&aggregator->counter_readers.items[i], moment);
        share->enabled = MAX(share->enabled, changes[i].enabled);
        share->running = MIN(share->running + changes[i].running, share->enabled);
    }
    for (size_t i = 0; i < aggregator->counter_readers.count; i++) {
        const struct counter_reader *counter_reader = &aggregator->counter_readers.items[i];
        if (counter_reader->row == NOWHERE)
            continue;
        struct time_share *share = &shares[counter_reader->share];
        if (counter_reader->time_base != NOWHERE)
            share->enabled =
                time_on_chosen_cpus(counter_reader, share, &shares[counter_reader->time_base]);
        struct sum *sum = &sums[counter_reader->row];
        bool scales =
            !aggregator->options->no_scale && share->running && share->running < share->enabled;
        sum->count += (double)changes[i].value *
                      (scales ? (double)share->enabled / (double)share->running : 1);
        if (share->last_row == counter_reader->row + 1)
            continue;
        share->last_row = counter_reader->row + 1;
        sum->enabled += (double)share->enabled;
        sum->running += (double)share->running;
        sum->unseen += share->running ? 0 : (double)share->enabled;
    }
}

struct counter_reading tool_reading(enum event_tool tool, const struct count_times *times)
{
    if (tool != TOOL_DURATION_TIME && !times->has_usage)
        return (struct counter_reading){0};
    uint64_t used = tool == TOOL_USER_TIME ? times->user : times->system;
    return (struct counter_reading){.value = tool == TOOL_DURATION_TIME ? times->elapsed : used,
                                    .enabled = times->elapsed,
                                    .running = times->elapsed};
}

static struct sum sum_of_tool(enum event_tool tool, const struct count_times *times)
{
    struct counter_reading reading = tool_reading(tool, times);
    return (struct sum){.count = (double)reading.value,
                        .enabled = (double)reading.enabled,
                        .running = (double)reading.running};
}

void aggregator_add(struct aggregator *aggregator, const struct count_moment *moment)
{
    struct count_table *table = &aggregator->table;
    struct count_times times = moment->times;
    times.elapsed -= aggregator->elapsed;
    aggregator->elapsed = moment->times.elapsed;
    AUTO_FREE struct sum *sums = NEW_ARRAY(struct sum, table->rows.count);
    sum_counters(aggregator, moment, sums);
    VEC_FOREACH (row, &table->rows) {
        struct sum sum = row->event->tool ? sum_of_tool(row->event->tool, &times)
                                          : sums[row - table->rows.items];
        mean_add(&row->enabled, sum.enabled);
        mean_add(&row->running, sum.running);
        if (sum.running <= 0)
            continue;
        if (sum.unseen > 0 && !aggregator->options->no_scale)
            sum.count *= sum.enabled / (sum.enabled - sum.unseen);
        row->state = COUNT_COUNTED;
        mean_add(&row->count, sum.count);
    }
    mean_add(&table->elapsed, (double)times.elapsed / NS_PER_S);
    VEC_PUSH(&table->elapsed_by_run, (double)times.elapsed / NS_PER_S);
    table->has_usage = times.has_usage;
    if (times.has_usage) {
        mean_add(&table->user, (double)times.user / NS_PER_S);
        mean_add(&table->system, (double)times.system / NS_PER_S);
    }
}

void aggregator_clear(struct aggregator *aggregator)
{
    struct count_table *table = &aggregator->table;
    VEC_FOREACH (row, &table->rows) {
        row->count = row->enabled = row->running = (struct count_mean){0};
        if (row->state == COUNT_COUNTED)
            row->state = COUNT_NOT_COUNTED;
    }
    table->elapsed = table->user = table->system = (struct count_mean){0};
    table->elapsed_by_run.count = 0;
}

/* As in perf: CPUs and threads within each event, the busiest thread first; events within each
 * core or socket. */
static int compare_rows(const void *a, const void *b, void *aggregator)
{
    const struct count_row *left = a, *right = b;
    const struct count_options *options = ((struct aggregator *)aggregator)->options;
    enum count_aggregation kind = options->aggregation;
    int by_event = COMPARE(left->event->logical, right->event->logical);
    int by_place = COMPARE(left->place.key, right->place.key);
    int by_count = kind == AGGREGATE_THREAD ? COMPARE(right->count.value, left->count.value) : 0;
    if ((kind > AGGREGATE_CPU || options->by_place) && by_place)
        return by_place;
    if (by_event || by_count)
        return by_event ? by_event : by_count;
    return by_place ? by_place : COMPARE(left->event_index, right->event_index);
}

struct error *aggregator_show(struct aggregator *aggregator, const struct count_sink *sink)
{
    struct count_table table = aggregator->table;
    bool hides_idle = table.aggregation == AGGREGATE_THREAD && aggregator->hides_idle_threads;
    memset(&table.rows, 0, sizeof table.rows);
    VEC_FOREACH (row, &aggregator->table.rows)
        if (!hides_idle || row->count.value > 0 || row->state > COUNT_COUNTED)
            VEC_PUSH(&table.rows, *row);
    if (table.rows.count)
        qsort_r(table.rows.items, table.rows.count, sizeof *table.rows.items, compare_rows,
                aggregator);
    metrics_derive(&table);
    if (aggregator->metrics && aggregator->metrics->metrics.count)
        metric_rows_add(aggregator->metrics, &aggregator->table, aggregator->options->by_place,
                        &table);
    struct error *error = sink->show(sink->context, &table);
    VEC_FREE(&table.rows);
    return error;
}

struct error *aggregator_show_interval(struct aggregator *aggregator,
                                       const struct count_moment *moment,
                                       const struct count_sink *sink)
{
    aggregator_clear(aggregator);
    aggregator_add(aggregator, moment);
    aggregator->table.is_interval = true;
    aggregator->table.time_ns = moment->since_start;
    return aggregator_show(aggregator, sink);
}

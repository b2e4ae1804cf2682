#include "count/aggregator.h"

#include "base/clock.h"
#include "base/file.h"
#include "capture/workload.h"
#include "count/metric_rows.h"
#include "count/metrics.h"
#include "count/plan.h"
#include "count/topology.h"
#include "event/access.h"

#include <errno.h>
#include <unistd.h>

enum {
    VALUE,
    ENABLED,
    RUNNING
};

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
        *place =
            place_of_cpu(counter->cpu, kind, aggregator->options->cache_level, &aggregator->arena);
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

    if (!place.label) {
        AUTO_FREE char *comm = file_read_trimmed("/proc/%d/comm", counter->thread.tid);
        place.label =
            arena_printf(&aggregator->arena, "%s-%d", comm ? comm : "", counter->thread.tid);
    }
    const char *name = merges ? event->logical_name : event->name;
    bool narrowed = set->attr.exclude_kernel && !event->attr.exclude_kernel && !set->failure;
    struct count_row row = {
        .event = event,
        .event_index = index,
        .name = narrowed ? event_name_with_modifiers(&aggregator->arena, name, "u") : name,
        .cgroup = set->cgroup,
        .place = place,
    };
    if (set->failure)
        row.state =
            open_failure_is_unsupported(set->failure) ? COUNT_NOT_SUPPORTED : COUNT_NOT_PERMITTED;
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
    aggregator->counter_readers.count = aggregator->share_count = 0;
    VEC_FOREACH (row, &aggregator->table.rows)
        row->cpu_count = 0;
    VEC_FOREACH (set, &counters->sets) {
        const struct event *event = set->event;
        size_t index = set - counters->sets.items, before = aggregator->counter_readers.count;
        bool shown = event != &aggregator_time_base &&
                     event_is_on_cpu_type(event, aggregator->options->cpu_type);
        VEC_FOREACH (counter, &set->counters) {
            pid_t tid = counter->thread.tid;
            if (!event_covers_thread(event, counters->target, counter->thread.pid))
                continue;
            struct counter_reader counter_reader = {.set = set,
                                                    .fd = counter->fd,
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

static struct error *read_counter(struct counter_reader *counter_reader, uint64_t change[3])
{
    uint64_t now[3];
    ssize_t size = read(counter_reader->fd, now, sizeof now);
    if (size < 0)
        return error_errno(errno, "cannot read the count of '%s'", counter_reader->set->name);
    if (size != sizeof now) /* a pinned event that found no counter */
        return NULL;
    for (int i = VALUE; i <= RUNNING; i++)
        change[i] = now[i] - counter_reader->reading[i];
    if (counter_reader->set->event->snapshot)
        change[VALUE] = now[VALUE];
    memcpy(counter_reader->reading, now, sizeof now);
    return NULL;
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

static struct error *sum_counters(struct aggregator *aggregator, struct sum *sums)
{
    AUTO_FREE uint64_t(*changes)[3] = xcalloc(aggregator->counter_readers.count, sizeof *changes);
    AUTO_FREE struct time_share *shares = NEW_ARRAY(struct time_share, aggregator->share_count);
    for (size_t i = 0; i < aggregator->counter_readers.count; i++) {
        struct time_share *share = &shares[aggregator->counter_readers.items[i].share];
        TRY(read_counter(&aggregator->counter_readers.items[i], changes[i]));
        share->enabled = MAX(share->enabled, changes[i][ENABLED]);
        share->running = MIN(share->running + changes[i][RUNNING], share->enabled);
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
        sum->count += (double)changes[i][VALUE] *
                      (scales ? (double)share->enabled / (double)share->running : 1);
        if (share->last_row == counter_reader->row + 1)
            continue;
        share->last_row = counter_reader->row + 1;
        sum->enabled += (double)share->enabled;
        sum->running += (double)share->running;
        sum->unseen += share->running ? 0 : (double)share->enabled;
    }
    return NULL;
}

static double seconds_of(struct timeval time)
{
    return (double)timeval_ns(time) / NS_PER_S;
}

static struct sum sum_of_tool(enum event_tool tool, uint64_t elapsed_ns, const struct rusage *usage)
{
    double elapsed = (double)elapsed_ns;
    if (tool == TOOL_DURATION_TIME)
        return (struct sum){.count = elapsed, .enabled = elapsed, .running = elapsed};
    if (!usage)
        return (struct sum){0};
    double seconds = seconds_of(tool == TOOL_USER_TIME ? usage->ru_utime : usage->ru_stime);
    return (struct sum){.count = seconds * NS_PER_S, .enabled = elapsed, .running = elapsed};
}

struct error *aggregator_read(struct aggregator *aggregator, uint64_t elapsed_ns,
                              const struct rusage *usage)
{
    struct count_table *table = &aggregator->table;
    AUTO_FREE struct sum *sums = NEW_ARRAY(struct sum, table->rows.count);
    TRY(sum_counters(aggregator, sums));
    VEC_FOREACH (row, &table->rows) {
        struct sum sum = row->event->tool ? sum_of_tool(row->event->tool, elapsed_ns, usage)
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
    mean_add(&table->elapsed, (double)elapsed_ns / NS_PER_S);
    VEC_PUSH(&table->elapsed_by_run, (double)elapsed_ns / NS_PER_S);
    table->has_usage = usage != NULL;
    if (usage) {
        mean_add(&table->user, seconds_of(usage->ru_utime));
        mean_add(&table->system, seconds_of(usage->ru_stime));
    }
    return NULL;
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
    const struct capture_selection *selection = &aggregator->options->selection;
    bool of_every_thread =
        table.aggregation == AGGREGATE_THREAD && !selection->pids.count && !selection->tids.count;
    memset(&table.rows, 0, sizeof table.rows);
    VEC_FOREACH (row, &aggregator->table.rows)
        if (!of_every_thread || row->count.value > 0 || row->state > COUNT_COUNTED)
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

#include "sched/latency.h"

#include "sched/keywords.h"

struct delay_collector {
    const struct delay_options *options;
    delay_row_vec by_thread;
};

struct error *delay_order_parse(void *field, const char *text)
{
    static const char *const names[DELAY_KEY_COUNT] = {"avg", "max", "switch", "runtime", "pid"};
    struct delay_order *order = field;
    int found[DELAY_KEY_COUNT];
    TRY(parse_keywords(text, names, DELAY_KEY_COUNT, found, &order->count));
    for (size_t i = 0; i < order->count; i++)
        order->keys[i] = (enum delay_key)found[i];
    return NULL;
}

static bool is_counted(const struct delay_collector *collector, const struct sched_thread *thread,
                       int32_t cpu)
{
    const int_vec *cpus = &collector->options->cpus;
    return thread->task.tid && (!cpus->count || numbers_contain(cpus, cpu));
}

static void count_arrival(void *context, const struct sched_arrival *arrival)
{
    struct delay_collector *collector = context;
    const struct sched_turn *turn = &arrival->thread->turn;
    /* As in perf, a thread that was ready before the recording began is counted with no delay. */
    if (!(turn->has_delay || arrival->is_first) ||
        !is_counted(collector, arrival->thread, arrival->cpu))
        return;
    struct delay_row *row = SCHED_ITEM(&collector->by_thread, arrival->thread->index);
    row->count++;
    row->total += turn->delay;
    if (turn->delay > row->longest) {
        row->longest = turn->delay;
        row->longest_start = turn->start - turn->delay;
    }
}

static void count_runtime(void *context, const struct sched_thread *thread, int32_t cpu,
                          uint64_t ns)
{
    struct delay_collector *collector = context;
    if (is_counted(collector, thread, cpu))
        SCHED_ITEM(&collector->by_thread, thread->index)->runtime += ns;
}

static void merge(struct delay_row *sum, const struct delay_row *row)
{
    sum->thread_count++;
    sum->runtime += row->runtime;
    sum->count += row->count;
    sum->total += row->total;
    if (row->longest > sum->longest) {
        sum->longest = row->longest;
        sum->longest_start = row->longest_start;
    }
}

static uint64_t value_of(const struct delay_row *row, enum delay_key key)
{
    const uint64_t values[DELAY_KEY_COUNT] = {
        [DELAY_BY_AVERAGE] = row->total / row->count,
        [DELAY_BY_MAX] = row->longest,
        [DELAY_BY_COUNT] = row->count,
        [DELAY_BY_RUNTIME] = row->runtime,
        [DELAY_BY_TID] = (uint64_t)row->tid,
    };
    return values[key];
}

static int compare_rows(const void *a, const void *b, void *context)
{
    const struct delay_order *order = context;
    int result = 0;
    for (size_t i = 0; !result && i < order->count + DELAY_KEY_COUNT; i++) {
        enum delay_key key = i < order->count ? order->keys[i] : (enum delay_key)(i - order->count);
        result = COMPARE(value_of(b, key), value_of(a, key));
    }
    return result;
}

static void gather_rows(const struct delay_collector *collector,
                        const struct sched_threads *threads, delay_row_vec *rows)
{
    AUTO(map_deinit) struct map places = {0};
    for (size_t i = 0; i < collector->by_thread.count; i++) {
        const struct delay_row *own = &collector->by_thread.items[i];
        const struct task *task = &threads->all.items[i]->task;
        if (!own->count && !own->runtime)
            continue;
        uint64_t *place =
            map_at(&places, collector->options->per_thread ? i : (uintptr_t)task->comm);
        if (!*place) {
            VEC_PUSH(rows, (struct delay_row){.comm = task->comm, .tid = task->tid});
            *place = rows->count;
        }
        merge(&rows->items[*place - 1], own);
    }
    size_t kept = 0;
    VEC_FOREACH (row, rows)
        if (row->count)
            rows->items[kept++] = *row;
    rows->count = kept;
}

struct error *delays_collect(struct sched_tracker *tracker, const struct delay_options *options,
                             delay_row_vec *rows)
{
    struct delay_collector collector = {.options = options};
    struct error *error = sched_tracker_run(
        tracker, &(struct sched_observer){
                     .context = &collector, .arrival = count_arrival, .runtime = count_runtime});
    gather_rows(&collector, &tracker->threads, rows);
    VEC_FREE(&collector.by_thread);
    if (rows->count)
        qsort_r(rows->items, rows->count, sizeof *rows->items, compare_rows,
                (void *)&options->order);
    return error;
}

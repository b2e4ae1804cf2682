/* The two figures are compared over stretches of a few seconds. That is long enough to drown the
 * noise, and short enough that a gap in the last file of a long series still stands out. */
#include "capture/coverage/reconciler.h"

#include "base/clock.h"
#include "capture/counter_totals.h"

#define READING_INTERVAL_NS (90 * NS_PER_MS)
#define STRETCH_NS ((int64_t)(2 * NS_PER_S))

enum {
    READING_COST_SHARE = 200, /* readings take at most one part in this of a CPU */
    FULL_FREQUENCY =
        500, /* who samples more seldom wants a cheap recorder, so readings thin out too */
    MOST_THINNING = 5,
    MOST_COUNTERS_READ = 4096,
    MOST_SAMPLES_AT_ONCE = 1 << 14,
};

static bool counts_cycles(const struct perf_event_attr *attr)
{
    uint32_t config = (uint32_t)attr->config; /* the upper half may name a kind of core */
    return attr->type == PERF_TYPE_HARDWARE &&
           (config == PERF_COUNT_HW_CPU_CYCLES || config == PERF_COUNT_HW_REF_CPU_CYCLES);
}

static bool measures_time(const struct counter_set *set)
{
    const struct perf_event_attr *attr = &set->attr;
    return set->counters.count && attr->sample_period && !attr->exclude_user &&
           !(attr->sample_type & PERF_SAMPLE_READ) && !set->event->process &&
           (attr_is_clock(attr) ||
            (counts_cycles(attr) && set->counters.count <= MOST_COUNTERS_READ));
}

void reconciler_init(struct reconciler *reconciler, const struct counters *counters,
                     const struct workload *workload, bool wall)
{
    *reconciler = (struct reconciler){.counters = counters,
                                      .live_threads = (int64_t)counters->target->threads.count};
    reconciler->births = reconciler->live_threads;
    VEC_FOREACH (set, &counters->sets)
        if (!reconciler->set && measures_time(set))
            reconciler->set = set;
    if (reconciler->set &&
        !target_clock_init(&reconciler->clock, counters->target, reconciler->set, workload))
        reconciler->set = NULL;
    reconciler->wall = wall && reconciler->set && attr_is_clock(&reconciler->set->attr);
}

void reconciler_deinit(struct reconciler *reconciler)
{
    target_clock_deinit(&reconciler->clock);
}

/* Each counter has to be read by itself, which takes too long for a very large target. */
static bool knows_tracked_time(const struct reconciler *reconciler)
{
    return VEC_LAST(&reconciler->counters->sets).counters.count <= MOST_COUNTERS_READ;
}

static void read_counters(const struct reconciler *reconciler, struct reconciler_reading *reading)
{
    const struct counters *counters = reconciler->counters;
    const struct counter_set *own = reconciler->set;
    bool is_clock = attr_is_clock(&own->attr);
    uint64_t running = 0;
    VEC_FOREACH (set, &counters->sets) {
        if (set->tracking || set->event->logical != own->event->logical ||
            (is_clock && !own->cgroup))
            continue;
        struct counter_totals totals = counter_totals_read(set, counters->target);
        reading->count += totals.count;
        running += is_clock ? totals.count : totals.enabled;
    }
    if (own->cgroup)
        reading->tracked = running;
    else if (counters->target->kind == TARGET_CPUS)
        reading->tracked = reading->charged.total - reading->charged.elsewhere;
    else if (knows_tracked_time(reconciler))
        reading->tracked =
            counter_totals_read(&VEC_LAST(&counters->sets), counters->target).running;
}

/* A total falls when a part of it can no longer be read. */
static int64_t rise(uint64_t before, uint64_t after)
{
    return after > before ? (int64_t)(after - before) : 0;
}

void reconciler_read(struct reconciler *reconciler, bool on)
{
    if (!reconciler->set || (!on && !reconciler->was_on))
        return;
    uint64_t cost = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct reconciler_reading now = {.time = clock_ns(CLOCK_MONOTONIC),
                                     .machine = machine_time_read(reconciler->counters->target)};
    now.charged = target_clock_read(&reconciler->clock);
    read_counters(reconciler, &now);
    cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cost;
    const struct perf_event_attr *attr = &reconciler->set->attr;
    uint64_t thinning =
        attr->freq ? MIN(MAX(FULL_FREQUENCY / attr->sample_freq, 1), MOST_THINNING) : 1;
    reconciler->next_reading =
        now.time + thinning * MAX(READING_INTERVAL_NS, cost * READING_COST_SHARE);

    const struct reconciler_reading *last = &reconciler->last;
    struct time_balance *stretch = &reconciler->stretch;
    if (reconciler->was_on) {
        int64_t charged = rise(last->charged.total, now.charged.total);
        int64_t stolen = rise(last->machine.stolen, now.machine.stolen);
        int64_t busy = MAX(rise(last->machine.busy, now.machine.busy), MAX(charged, 1));
        stretch->elapsed += rise(last->time, now.time);
        stretch->charged += charged;
        stretch->system += rise(last->charged.system, now.charged.system);
        stretch->tracked += rise(last->tracked, now.tracked);
        stretch->stolen += (int64_t)((double)stolen * (double)charged / (double)busy);
        reconciler->count += (uint64_t)rise(last->count, now.count);
        reconciler->seen[GAP_NEW_CPU] |= now.machine.has_new_cpu;
    }
    /* One may have left before the first reading. */
    size_t before = MAX(last->machine.cpu_count, reconciler->counters->target->online_cpus.count);
    reconciler->cpu_left |= now.machine.cpu_count < before;
    reconciler->last = now;
    reconciler->was_on = on;
}

static bool counts_whole_cpus(const struct reconciler *reconciler)
{
    return reconciler->samples_whole_cpus || reconciler->counters->target->kind == TARGET_CPUS;
}

/* Cycles are no measure of time, but the samples have their share of those that were counted. */
static int64_t time_of_cycles(const struct reconciler *reconciler,
                              const struct time_balance *balance)
{
    int64_t counted = MAX(balance->tracked - (balance->user_only ? balance->system : 0), 0);
    if (counts_whole_cpus(reconciler) || reconciler->periods >= reconciler->count)
        return counted;
    return (int64_t)((double)counted * (double)reconciler->periods / (double)reconciler->count);
}

static struct time_balance current_balance(const struct reconciler *reconciler)
{
    const struct counter_set *set = reconciler->set;
    const struct perf_event_attr *attr = &set->attr;
    struct time_balance balance = reconciler->stretch;
    memcpy(balance.seen, reconciler->seen, sizeof balance.seen);
    balance.user_only = attr->exclude_kernel;
    balance.kernel_denied = set->kernel_denied;
    balance.passing_threads = MAX(reconciler->births, reconciler->exits);
    balance.counters = (reconciler->exits + MAX(reconciler->live_threads, 0)) *
                       (int64_t)reconciler->counters->target->cpus.count;
    balance.sampled =
        attr_is_clock(attr) ? (int64_t)reconciler->periods : time_of_cycles(reconciler, &balance);
    if (reconciler->frequency)
        balance.period = (int64_t)(NS_PER_S / reconciler->frequency);
    else if (attr->freq)
        balance.period = (int64_t)(NS_PER_S / attr->sample_freq);
    else if (attr_is_clock(attr))
        balance.period = (int64_t)attr->sample_period;
    else
        balance.period = balance.sampled / (int64_t)MAX(reconciler->samples, 1);
    bool lacks_cpu = reconciler->cpu_left && counts_whole_cpus(reconciler);
    balance.seen[GAP_NEW_CPU] |= lacks_cpu;
    if (lacks_cpu || !knows_tracked_time(reconciler))
        balance.tracked = balance.sampled;
    return balance;
}

/* Returns how much of `time` the samples stand for. */
static int64_t put_gap(const struct reconciler *reconciler, const struct time_balance *balance,
                       struct sample_head head, int64_t time, struct out *records)
{
    const struct perf_event_attr *attr = &reconciler->set->attr;
    double per_ns = 1;
    if (!attr_is_clock(attr) && balance->sampled > 0 && reconciler->periods)
        per_ns = (double)reconciler->periods / (double)balance->sampled;
    uint64_t weight = (uint64_t)((double)time * per_ns), count = 1;
    if (!(attr->sample_type & PERF_SAMPLE_PERIOD)) {
        count = MIN(weight / attr->sample_period, MOST_SAMPLES_AT_ONCE);
        time = (int64_t)((double)(count * attr->sample_period) / per_ns);
    }
    for (uint64_t i = 0; i < count; i++)
        ring_put_mark(records, attr, &head, (uint32_t)reconciler->counters->target->cpus.items[0],
                      weight);
    return time;
}

/* With --wall, the switch records already tell of that time. */
static bool is_accounted_for(const struct reconciler *reconciler, enum gap_cause cause)
{
    return reconciler->wall && cause != GAP_PRIVILEGED && cause != GAP_MISSED_THREADS &&
           cause != GAP_NEW_CPU;
}

static void put_gaps(struct reconciler *reconciler, const struct time_balance *balance,
                     const struct time_gaps *gaps, uint64_t time, struct out *records)
{
    const thread_vec *threads = &reconciler->counters->target->threads;
    int64_t *written = reconciler->written.by_cause, room = balance->charged - balance->sampled;
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        room -= written[cause];
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++) {
        int64_t missing = MIN(gaps->by_cause[cause] - written[cause], room);
        if (missing < MAX(balance->period, 1) || is_accounted_for(reconciler, cause))
            continue;
        struct target_thread task = {reconciler->blamed[cause], reconciler->blamed[cause]};
        if (!task.pid)
            task = threads->count ? threads->items[0] : (struct target_thread){-1, -1};
        struct sample_head head = {.id = reconciler->set->first_id,
                                   .ip = GAP_MARK + cause,
                                   .pid = task.pid,
                                   .tid = task.tid,
                                   .time = time};
        missing = put_gap(reconciler, balance, head, missing, records);
        written[cause] += missing;
        room -= missing;
    }
}

static void report(uint64_t *reported, uint64_t *unreported, int64_t total)
{
    int64_t news = rise(*reported, (uint64_t)total);
    *reported += (uint64_t)news;
    *unreported += (uint64_t)news;
}

bool reconciler_settle(struct reconciler *reconciler, uint64_t time, struct out *records)
{
    if (!reconciler->set)
        return false;
    struct time_balance balance = current_balance(reconciler);
    struct cpu_time *reported = &reconciler->reported, *unreported = &reconciler->unreported;
    report(&reported->charged, &unreported->charged, balance.charged);
    report(&reported->sampled, &unreported->sampled, balance.sampled);
    int64_t surplus = MAX(balance.sampled - balance.charged, 0);
    balance.sampled += reconciler->surplus;
    struct time_gaps gaps = gaps_find(&balance);
    report(&reported->excluded, &unreported->excluded, gaps.excluded);
    put_gaps(reconciler, &balance, &gaps, time, records);
    if (balance.elapsed < STRETCH_NS || balance.charged < STRETCH_NS / 2)
        return false;

    /* Time that was sampled before it was charged would otherwise be a gap in the next stretch. */
    reconciler->surplus = surplus;
    reconciler->stretch = (struct time_balance){0};
    reconciler->written = (struct time_gaps){0};
    reconciler->reported = (struct cpu_time){0};
    reconciler->periods = reconciler->count = reconciler->samples = 0;
    reconciler->births = reconciler->exits = 0;
    memset(reconciler->seen, 0, sizeof reconciler->seen);
    return true;
}

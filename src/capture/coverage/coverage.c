#include "capture/coverage/coverage.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "base/proc.h"
#include "capture/coverage/missed_threads.h"
#include "capture/coverage/pacer.h"
#include "capture/coverage/privileged_exec.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#define REPORT_INTERVAL_NS (250 * NS_PER_MS)

struct coverage {
    struct coverage_options options;
    struct map late_sets;       /* by id: an index plus one */
    struct map cpu_ids;         /* of the late counters on whole CPUs */
    bool displaces;             /* the stack copier runs outside the sampling interrupt */
    pthread_mutex_t clock_lock; /* events are switched while other threads drain the rings */
    struct reconciler reconciler;
    struct cpu_takeover takeover;
    struct rate_pacer pacer;
    struct privileged_execs execs;
    struct missed_threads missed;
    struct map children; /* by pid: births less exits of its threads, which come in any order */
    uint32_t outliving;
    bool has_reading;
    uint64_t next_report, reported_unfollowed;
};

static struct error *connect_late(void *context, struct counter_set *set,
                                  const struct counter *counter)
{
    struct coverage *coverage = context;
    const struct coverage_options *options = &coverage->options;
    uint64_t id;
    if (ioctl(counter->fd, PERF_EVENT_IOC_ID, &id) < 0)
        return error_errno(errno, "cannot identify '%s'", set->name);
    *map_at(&coverage->late_sets, id) = (uint64_t)(set - options->counters->sets.items) + 1;
    TRY(ring_attach(options->rings, counter->fd, counter->cpu, set->tracking));
    if (!counter->filtered)
        return stack_copier_attach(options->copier, set, counter);
    *map_at(&coverage->cpu_ids, id) = 1;
    return NULL;
}

/* A stretch ends just before the event stops, and begins just after it starts. */
static void read_at_switch(void *context, const struct counter_set *set, bool on)
{
    struct coverage *coverage = context;
    if (set != coverage->reconciler.set)
        return;
    LOCK_SCOPE(&coverage->clock_lock);
    reconciler_read(&coverage->reconciler, on);
    coverage->has_reading = true;
}

struct coverage *coverage_create(const struct coverage_options *options)
{
    struct counters *counters = options->counters;
    struct coverage *coverage = NEW(struct coverage);
    *coverage = (struct coverage){
        .options = *options,
        .clock_lock = PTHREAD_MUTEX_INITIALIZER,
        .takeover = {.counters = counters, .copier = options->copier, .clock = options->clock},
        .pacer = {.counters = counters},
        .execs = {.counters = counters, .clock = options->clock}};
    if (options->reconciles)
        reconciler_init(&coverage->reconciler, counters, options->workload, options->wall);
    if (coverage->reconciler.set)
        missed_threads_init(&coverage->missed, counters, coverage->reconciler.set,
                            options->attached);
    VEC_FOREACH (set, &counters->sets)
        coverage->displaces |=
            set->stack_copy_limit && !attr_is_clock(&set->attr) && set != coverage->reconciler.set;
    counters->opened = connect_late;
    counters->switching = read_at_switch;
    counters->context = coverage;
    return coverage;
}

void coverage_destroy(struct coverage *coverage)
{
    if (!coverage)
        return;
    map_deinit(&coverage->late_sets);
    map_deinit(&coverage->cpu_ids);
    map_deinit(&coverage->children);
    reconciler_deinit(&coverage->reconciler);
    cpu_takeover_deinit(&coverage->takeover);
    privileged_execs_deinit(&coverage->execs);
    missed_threads_deinit(&coverage->missed);
    free(coverage);
}

size_t coverage_late_set(const struct coverage *coverage, uint64_t id)
{
    return map_get(&coverage->late_sets, id);
}

bool coverage_keeps_sample(const struct coverage *coverage, size_t set_index, int cpu, uint64_t id,
                           uint64_t time)
{
    return !cpu_takeover_replaces(&coverage->takeover, set_index, cpu, time) ||
           map_get(&coverage->cpu_ids, id);
}

void coverage_count_sample(struct coverage *coverage, const struct counter_set *set,
                           const struct sample_head *sample)
{
    coverage->takeover.samples += cpu_takeover_applies(coverage->options.counters, set);
    coverage->pacer.samples += sample->tid != 0;
    reconciler_count(&coverage->reconciler, set, sample);
}

static bool samples_whole_cpus(const struct coverage *coverage)
{
    return coverage->takeover.since.count && !coverage->takeover.refused &&
           coverage->reconciler.set &&
           cpu_takeover_applies(coverage->options.counters, coverage->reconciler.set);
}

static void count_thread(struct coverage *coverage, pid_t pid, int change)
{
    const struct coverage_options *options = &coverage->options;
    if (options->counters->target->kind != TARGET_COMMAND || pid == options->workload->pid)
        return;
    uint64_t threads = map_get(&coverage->children, (uint32_t)pid) + (uint64_t)change;
    if (threads)
        *map_at(&coverage->children, (uint32_t)pid) = threads;
    else
        map_remove(&coverage->children, (uint32_t)pid);
}

/* A signal that ended the command has mostly gone to its children too. */
static uint32_t take_outliving(struct coverage *coverage)
{
    const struct workload *workload = coverage->options.workload;
    if (!coverage->children.count || !workload->ended || !WIFEXITED(workload->wait_status))
        return 0;
    uint32_t count = 0;
    MAP_FOREACH (child, &coverage->children) {
        struct proc_stat stat;
        pid_t pid = (pid_t)child->key;
        count += (int64_t)child->value > 0 && proc_stat_read(pid, proc_live_thread(pid), &stat) &&
                 !strchr("ZX", stat.state);
    }
    map_clear(&coverage->children);
    coverage->outliving += count;
    return count;
}

static void note_fork(struct coverage *coverage, const struct task_record *task)
{
    count_thread(coverage, task->pid, 1);
    coverage->takeover.forks++;
    coverage->reconciler.live_threads++;
    coverage->reconciler.births += !samples_whole_cpus(coverage);
    missed_threads_note_birth(&coverage->missed, task->tid);
    if (!coverage->reconciler.set || task->pid == task->parent_pid)
        return;
    LOCK_SCOPE(&coverage->clock_lock);
    target_clock_add_child(&coverage->reconciler.clock, task->pid);
}

static void note_exit(struct coverage *coverage, const struct task_record *task, int cpu)
{
    struct reconciler *reconciler = &coverage->reconciler;
    count_thread(coverage, task->pid, -1);
    cpu_takeover_note_exit(&coverage->takeover, cpu);
    reconciler->live_threads--;
    if (samples_whole_cpus(coverage))
        return;
    reconciler->exits++;
    reconciler->blamed[GAP_SHORT_THREADS] = task->pid;
}

bool coverage_observe(struct coverage *coverage, const void *record)
{
    uint32_t type = record_header(record).type;
    coverage->reconciler.seen[GAP_THROTTLED] |=
        type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE;
    if (type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES)
        coverage_note_loss(coverage);
    if (coverage->options.counters->target->kind == TARGET_CPUS)
        return true;
    if (privileged_execs_claim(&coverage->execs, record))
        return false;
    if (type == PERF_RECORD_FORK)
        note_fork(coverage, record);
    if (type == PERF_RECORD_EXIT)
        note_exit(coverage, record, (int)((const struct task_record *)record)->trailer.cpu);
    return true;
}

void coverage_note_loss(struct coverage *coverage)
{
    coverage->reconciler.seen[GAP_LOST] = true;
}

void coverage_before_pass(struct coverage *coverage, bool snapshot)
{
    struct reconciler *reconciler = &coverage->reconciler;
    if (!reconciler->was_on || (!snapshot && clock_ns(CLOCK_MONOTONIC) < reconciler->next_reading))
        return;
    reconciler_read(reconciler, true);
    coverage->has_reading = true;
}

static void reconcile(struct coverage *coverage, uint64_t time, struct out *records)
{
    struct reconciler *reconciler = &coverage->reconciler;
    if (coverage->execs.unfollowed.count) {
        reconciler->seen[GAP_PRIVILEGED] = true;
        reconciler->blamed[GAP_PRIVILEGED] = VEC_LAST(&coverage->execs.unfollowed);
    }
    reconciler->seen[GAP_MISSED_THREADS] = missed_threads_check(&coverage->missed);
    reconciler->seen[GAP_DISPLACED] = coverage->displaces;
    reconciler->samples_whole_cpus = samples_whole_cpus(coverage);
    if (reconciler_settle(reconciler, time, records))
        privileged_execs_forget_ended(&coverage->execs);
}

static void report(struct coverage *coverage, uint64_t time, bool flush, struct out *records)
{
    struct cpu_time_body body = {.pid = -1,
                                 .tid = -1,
                                 .mark = CPU_TIME_MARK,
                                 .is_last = flush,
                                 .outliving = flush ? take_outliving(coverage) : 0,
                                 .time = coverage->reconciler.unreported,
                                 .unfollowed =
                                     coverage->execs.refusals - coverage->reported_unfollowed};
    bool closes = flush && coverage->next_report;
    if (!body.time.charged && !body.time.sampled && !body.unfollowed && !body.outliving && !closes)
        return;
    record_put(
        records, PERF_RECORD_ITRACE_START, 0, &body, sizeof body, NULL,
        &(struct record_trailer){.pid = -1,
                                 .tid = -1,
                                 .time = time,
                                 .id = VEC_LAST(&coverage->options.counters->sets).first_id});
    coverage->reconciler.unreported = (struct cpu_time){0};
    coverage->reported_unfollowed = coverage->execs.refusals;
    coverage->next_report = time + REPORT_INTERVAL_NS;
}

void coverage_after_pass(struct coverage *coverage, uint64_t time, bool flush, struct out *records)
{
    privileged_execs_follow(&coverage->execs, time, records);
    if (!flush) {
        cpu_takeover_run(&coverage->takeover);
        pacer_run(&coverage->pacer, coverage->takeover.refused);
        coverage->reconciler.frequency = coverage->pacer.is_slow ? PACED_FREQUENCY : 0;
    }
    if (coverage->has_reading)
        reconcile(coverage, time, records);
    coverage->has_reading = false;
    if (flush || time >= coverage->next_report)
        report(coverage, time, flush, records);
}

uint64_t coverage_unfollowed(const struct coverage *coverage)
{
    return coverage->execs.refusals;
}

uint64_t coverage_outliving(const struct coverage *coverage)
{
    return coverage->outliving;
}

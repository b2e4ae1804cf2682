#include "count/count.h"

#include "base/clock.h"
#include "base/output/place.h"
#include "count/file_writer.h"
#include "count/plan.h"
#include "event/access.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

struct counting {
    struct count_options *options;
    char **command;
    const struct count_sink *sink;
    struct target target;
    struct metric_plan metrics;
    struct run_control *run_control;
    struct aggregator totals, interval;
    struct count_moment moment;
    struct count_writer *writer; /* or NULL */
    bool first_run;
};

static void counting_deinit(struct counting *counting)
{
    count_writer_destroy(counting->writer);
    VEC_FREE(&counting->moment.readings);
    aggregator_deinit(&counting->totals);
    aggregator_deinit(&counting->interval);
    metric_plan_deinit(&counting->metrics);
    target_deinit(&counting->target);
    if (counting->run_control)
        run_control_destroy(counting->run_control);
}

static struct error *run_hook(const struct counting *counting, const char *option,
                              const char *script)
{
    if (!script)
        return NULL;
    AUTO_FREE char *copy = xstrdup(script);
    char *arguments[] = {(char[]){"sh"}, (char[]){"-c"}, copy, NULL};
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, run_control_command_mask(counting->run_control));
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t pid;
    int status = 0, failure = posix_spawn(&pid, "/bin/sh", NULL, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    if (failure)
        return error_errno(failure, "cannot run /bin/sh for %s", option);
    if (waitpid(pid, &status, 0) != pid || status)
        return error_new("the command of %s failed: %s", option, script);
    return NULL;
}

static struct error *refusal_of(const struct counting *counting, const struct counter_set *set)
{
    const thread_vec *threads = &counting->target.threads;
    struct perf_event_attr attr = set->attr;
    attr.exclude_kernel = set->event->attr.exclude_kernel;
    pid_t pid = threads->count && !set->event->uncore ? threads->items[0].tid : -1;
    return open_failure_explain(set->event->name, &attr, pid, set->failure);
}

/* A gate that refused everything is an error. One that refused some events is named once. */
static struct error *explain_refusals(const struct counting *counting,
                                      const struct counters *counters)
{
    const struct counter_set *forbidden = NULL;
    bool any_open = false;
    VEC_FOREACH (set, &counters->sets) {
        any_open |= set->counters.count > 0;
        if (set->failure && counting->options->verbose) {
            AUTO_PTR(error_free) struct error *error = refusal_of(counting, set);
            notice("%s", error->message);
        }
        if (set->failure && !forbidden && !open_failure_is_unsupported(set->failure))
            forbidden = set;
    }
    if (!forbidden)
        return NULL;
    AUTO_PTR(error_free) struct error *error = refusal_of(counting, forbidden);
    bool own_tasks_allowed = !event_try(
        &(struct event){.attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY}});
    if (!any_open && (counting->target.kind != TARGET_COMMAND || !own_tasks_allowed))
        return STEAL(error);
    if (!counting->options->verbose && !counting->options->run_control.quiet)
        notice("%s", error->message);
    return NULL;
}

static struct error *open_counters(struct counting *counting, struct counters *counters)
{
    const struct count_options *options = counting->options;
    *counters = (struct counters){.target = &counting->target,
                                  .start_off = run_control_starts_disabled(counting->run_control),
                                  .skip_refused = true};
    counters_select(counters, &options->selection);
    if (counting->target.kind == TARGET_TASKS && counting->target.cpus_given)
        counters_add(counters, &aggregator_time_base);
    VEC_FOREACH (set, &counters->sets) {
        enum tristate inherit = set->event->params.inherit;
        set->attr.inherit = inherit ? inherit == CHOICE_YES : !options->no_inherit;
        set->attr.inherit_thread &= set->attr.inherit;
        set->attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    }
    if (options->verbose > 1 && counting->first_run)
        counting->sink->describe(counters);
    TRY(counters_open(counters));
    if (counting->first_run)
        TRY(explain_refusals(counting, counters));
    aggregator_attach(&counting->totals, counters);
    if (options->interval_ns)
        aggregator_attach(&counting->interval, counters);
    counting->moment.readings.count = 0;
    VEC_FOREACH (set, &counters->sets)
        VEC_EXTEND(&counting->moment.readings, set->counters.count);
    return options->recording ? count_writer_create(&counting->totals, counters, *counting->command,
                                                    &counting->writer)
                              : NULL;
}

/* The time for which the events were switched on. */
struct stopwatch {
    uint64_t start, mark, total;
    bool on;
};

static void stopwatch_update(struct stopwatch *stopwatch, bool on)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    stopwatch->total += stopwatch->on ? now - stopwatch->mark : 0;
    stopwatch->mark = now;
    stopwatch->on = on;
}

static struct error *read_counters(struct count_moment *moment, const struct counters *counters,
                                   const struct stopwatch *stopwatch)
{
    moment->times = (struct count_times){.elapsed = stopwatch->total};
    moment->since_start = stopwatch->mark - stopwatch->start;
    struct counter_reading *reading = moment->readings.items;
    /* A pinned event that found no counter gives nothing, and keeps its last reading. */
    VEC_FOREACH (set, &counters->sets)
        VEC_FOREACH (counter, &set->counters)
            if (read(counter->fd, reading++, sizeof *reading) < 0)
                return error_errno(errno, "cannot read the count of '%s'", set->name);
    return NULL;
}

static struct error *show_interval(struct counting *counting, const struct counters *counters,
                                   const struct stopwatch *stopwatch)
{
    TRY(read_counters(&counting->moment, counters, stopwatch));
    if (counting->writer)
        TRY(count_writer_add_interval(counting->writer, &counting->moment));
    return aggregator_show_interval(&counting->interval, &counting->moment, counting->sink);
}

static struct error *wait_for_end(struct counting *counting, const struct counters *counters,
                                  struct stopwatch *stopwatch)
{
    if (counting->writer)
        TRY(count_writer_commit(counting->writer));
    uint64_t step = counting->options->interval_ns;
    for (int shown = 0;;) {
        /* Deadlines keep to a grid, and skip those that have passed. */
        uint64_t since_start = stopwatch->mark - stopwatch->start;
        uint64_t deadline = step ? stopwatch->mark - since_start % step + step : UINT64_MAX;
        enum run_control_event event = run_control_wait(counting->run_control, -1, deadline);
        stopwatch_update(stopwatch, run_control_is_enabled(counting->run_control));
        if (step && (event == RUN_ENDED || stopwatch->mark >= deadline)) {
            TRY(show_interval(counting, counters, stopwatch));
            if (++shown == counting->options->interval_count)
                return NULL;
        }
        if (event == RUN_ENDED)
            return NULL;
    }
}

/* The kernel takes the counters off a program that changes its privileges, and tells nobody. It
 * also charges a little for each switch and page while they are off. */
static void warn_of_uncounted_time(const struct counters *counters, const struct rusage *usage)
{
    const struct counter_set *set = counters->sets.items;
    struct counter_reading value;
    if (!counters->sets.count || set->counters.count != 1 || set->counters.items->thread.tid < 0 ||
        !set->attr.inherit || set->attr.inherit_thread || counters->start_off ||
        read(set->counters.items->fd, &value, sizeof value) != sizeof value)
        return;
    uint64_t charged = timeval_ns(usage->ru_utime) + timeval_ns(usage->ru_stime);
    uint64_t noise = 25 * NS_PER_MS + charged / 10 + (uint64_t)usage->ru_minflt * NS_PER_US +
                     (uint64_t)(usage->ru_nvcsw + usage->ru_nivcsw) * 20 * NS_PER_US;
    if (charged > value.enabled + noise)
        notice("%.0f%% of the command's CPU time was not counted, as happens in a setuid program; "
               "run that as its owner, or count with -a",
               100 - 100 * (double)value.enabled / (double)charged);
}

static struct error *run_once(struct counting *counting, int *status)
{
    AUTO(workload_deinit) struct workload workload = {0};
    AUTO(counters_deinit) struct counters counters = {0};
    if (counting->options->sync)
        sync();
    if (*counting->command) {
        TRY(workload_init(&workload, counting->command, NULL,
                          run_control_command_mask(counting->run_control),
                          output_is_standard(counting->options->recording)));
        target_set_command(&counting->target, workload.pid);
    }
    TRY(open_counters(counting, &counters));

    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    struct stopwatch stopwatch = {.start = now,
                                  .mark = now,
                                  .total = 0,
                                  .on = !run_control_starts_disabled(counting->run_control)};
    TRY(run_control_begin(counting->run_control, &workload, &counters));
    TRY(workload_abort(&workload, wait_for_end(counting, &counters, &stopwatch)));
    if (workload.ended && counting->target.kind == TARGET_COMMAND && !counters.switched &&
        !counting->options->run_control.quiet)
        warn_of_uncounted_time(&counters, &workload.usage);
    counters_switch(&counters, NULL, false);
    bool ended_by_itself = workload.ended && !run_control_signal(counting->run_control);
    *status = run_control_finish(counting->run_control);
    if (ended_by_itself && WIFSIGNALED(workload.wait_status) &&
        !counting->options->run_control.quiet)
        notice("%s: %s", workload.program, strsignal(WTERMSIG(workload.wait_status)));
    TRY(read_counters(&counting->moment, &counters, &stopwatch));
    struct count_times *times = &counting->moment.times;
    times->has_usage = counting->target.kind == TARGET_COMMAND;
    times->user = timeval_ns(workload.usage.ru_utime);
    times->system = timeval_ns(workload.usage.ru_stime);
    aggregator_add(&counting->totals, &counting->moment);
    return counting->writer ? count_writer_finish(counting->writer, &counting->moment) : NULL;
}

struct error *count_run(struct count_options *options, char **command,
                        const struct count_sink *sink, int *status)
{
    AUTO(counting_deinit)
    struct counting counting = {.options = options,
                                .command = command,
                                .sink = sink,
                                .totals.options = options,
                                .interval.options = options,
                                .first_run = true};
    counting.totals.metrics = counting.interval.metrics = &counting.metrics;
    counting.totals.hides_idle_threads = counting.interval.hides_idle_threads =
        !options->selection.pids.count && !options->selection.tids.count;
    TRY(count_plan(options, command, &counting.target, &counting.metrics));
    TRY(run_control_create(&options->run_control, &counting.run_control));
    counting.totals.table.subject =
        count_subject(&options->selection, &counting.target, command, &counting.totals.arena);
    bool shows_totals = !options->interval_ns || options->summary, for_ever = !options->repeat;
    for (int run = 0;
         (for_ever || run < options->repeat) && !run_control_signal(counting.run_control);
         run += !for_ever) {
        TRY(run_hook(&counting, "--pre", options->before));
        TRY(run_once(&counting, status));
        counting.first_run = false;
        TRY(run_hook(&counting, "--post", options->after));
        if (for_ever && shows_totals)
            TRY(aggregator_show(&counting.totals, sink));
        if (for_ever)
            aggregator_clear(&counting.totals);
    }
    return shows_totals && !for_ever ? aggregator_show(&counting.totals, sink) : NULL;
}

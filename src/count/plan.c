#include "count/plan.h"

#include "base/file.h"
#include "base/out.h"
#include "base/text.h"
#include "count/cgroups.h"
#include "event/pmu.h"

#include <strings.h>
#include <unistd.h>

static struct error *check_options(const struct count_options *options, bool has_command)
{
    if (options->repeat < 0)
        return error_usage("-r needs a number of 0 or more");
    if (options->repeat != 1 && !has_command)
        return error_usage("-r needs a command to repeat");
    const struct capture_selection *selection = &options->selection;
    if (options->recording && options->repeat != 1)
        return error_usage("a recording holds one run; leave out -r, or keep the output of -j");
    if (options->recording && selection->cpus &&
        (selection->pids.count || selection->tids.count || selection->user))
        return error_usage("a recording counts either threads or CPUs; leave out -C");
    if (options->interval_count < 0 || (options->interval_count && !options->interval_ns))
        return error_usage("--interval-count needs -I, and a number of 1 or more");
    if (options->all_user && options->all_kernel)
        return error_usage("--all-user and --all-kernel exclude each other");
    if (options->no_events &&
        (options->selection.events.asked || metrics_are_requested(&options->metrics)))
        return error_usage("--null counts nothing, so it cannot be used with -e, -M or --topdown");
    return event_list_check(&options->selection.events);
}

static struct error *add_default_events(const struct count_options *options,
                                        struct event_list *list, bool on_cpus)
{
    static const char *const details[] = {
        "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
        ("L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,"
         "iTLB-load-misses"),
        "L1-dcache-prefetches,L1-dcache-prefetch-misses",
    };
    if (!list->asked && !metrics_are_requested(&options->metrics)) {
        TRY(event_list_parse(list, on_cpus ? "cpu-clock" : "task-clock"));
        TRY(event_list_parse(list, "context-switches,cpu-migrations,page-faults,cycles,"
                                   "instructions,branches,branch-misses"));
    }
    for (int i = 0; i < options->detail && i < (int)COUNT_OF(details); i++)
        TRY(event_list_parse(list, details[i]));
    return NULL;
}

static struct error *check_cpu_type(const struct count_options *options)
{
    if (!options->cpu_type)
        return NULL;
    VEC_FOREACH (event, &options->selection.events.events)
        if (event->cpu_count && !event->uncore && event_is_on_cpu_type(event, options->cpu_type))
            return NULL;
    return error_usage("no event is on cores of the type '%s': expected a hybrid CPU's PMU from "
                       "'sonde list pmu', such as core or atom",
                       options->cpu_type);
}

bool event_is_on_cpu_type(const struct event *event, const char *type)
{
    if (!type || !event->pmu || !event->cpu_count || event->uncore)
        return true;
    return pmu_name_is(event->pmu, type);
}

static const char *find_program(const char *name, struct arena *arena)
{
    const char *path = file_find_program(name, arena);
    return path ? path : name;
}

bool event_covers_thread(const struct event *event, const struct target *target, pid_t pid)
{
    if (!event->process || !*event->process || target->kind != TARGET_TASKS)
        return true;
    AUTO_FREE char *program = xasprintf("/proc/%d/exe", pid);
    return same_file(program, event->process);
}

/* Turns a target of all CPUs into one of all the processes that some event covers. */
static struct error *follow_processes(const struct event_list *list, struct target *target)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec names = {0};
    TRY(file_list("/proc", &arena, &names));
    target->kind = TARGET_TASKS;
    VEC_FOREACH (name, &names) {
        uint64_t pid;
        bool covered = false;
        VEC_FOREACH (event, &list->events)
            covered = covered ||
                      (parse_u64(*name, &pid) && event_covers_thread(event, target, (pid_t)pid));
        if (covered)
            VEC_PUSH(&target->pids, (int)pid);
    }
    target_list_threads(target, &target->threads);
    return target->threads.count ? NULL : error_new("no process runs the program of .process()");
}

/* A counter cannot tell its tasks apart afterwards, so it is opened on the right ones alone. */
static struct error *confine_to_programs(struct event_list *list, char **command,
                                         struct target *target)
{
    size_t confined = 0;
    VEC_FOREACH (event, &list->events) {
        if (!event->process)
            continue;
        confined += *event->process != 0;
        if (*event->process)
            event->process = find_program(event->process, &list->arena);
        if (target->kind != TARGET_COMMAND) {
            event->attr.remove_on_exec = 1;
            continue;
        }
        event->attr.inherit_thread = 1;
        if (*event->process && !same_file(event->process, find_program(*command, &list->arena)))
            return error_usage("'%s' names another program than the command; stat counts the "
                               "command itself or running processes, while record also follows "
                               "programs that start later",
                               event->name);
    }
    if (!confined || target->kind != TARGET_CPUS)
        return NULL;
    if (confined < list->events.count || target->cpus_given)
        return error_usage("events with .process() cannot be counted along with whole CPUs");
    return follow_processes(list, target);
}

static void confine_levels(const struct count_options *options, struct event *event)
{
    event->levels_given = true;
    event->attr.exclude_kernel = options->all_user;
    event->attr.exclude_user = options->all_kernel;
}

static bool only_uncore(const struct event_list *list)
{
    bool any = false;
    VEC_FOREACH (event, &list->events) {
        if (!event->uncore && !event->tool)
            return false;
        any |= event->uncore;
    }
    return any;
}

static struct error *check_aggregation(const struct count_options *options, struct target *target)
{
    enum count_aggregation kind = options->aggregation;
    if (kind == AGGREGATE_THREAD && target->kind == TARGET_CPUS && !target->cpus_given &&
        !options->selection.cgroups.count && !options->selection.in_cgroup)
        return follow_processes(&options->selection.events, target);
    if (kind == AGGREGATE_THREAD && target->kind != TARGET_TASKS)
        return error_usage("--per-thread needs -p, -t, -u or -a");
    if (kind > AGGREGATE_THREAD && target->kind != TARGET_CPUS)
        return error_usage("counts by CPU, core, socket or node need -a or -C");
    return NULL;
}

struct error *count_plan(struct count_options *options, char **command, struct target *target,
                         struct metric_plan *metrics)
{
    struct capture_selection *selection = &options->selection;
    struct event_list *list = &selection->events;
    TRY(check_options(options, *command));
    bool has_tasks = selection->pids.count || selection->tids.count || selection->user;
    selection->all_cpus |= options->for_each_cgroup || (!has_tasks && only_uncore(list));
    if (selection->cgroups.count && metrics_are_requested(&options->metrics))
        return error_usage("-G confines only the events of -e before it, and would leave the "
                           "metrics to the whole machine; use --for-each-cgroup");
    TRY(target_init(target, selection, *command));
    if (!options->run_control.quiet && !options->stderr_is_parsed)
        target_note_left_out_children(target);
    if (!options->no_events)
        TRY(add_default_events(options, list, target->kind == TARGET_CPUS));
    options->metrics.one_level = options->all_user || options->all_kernel;
    if (metrics_are_requested(&options->metrics))
        TRY(metric_plan_init(metrics, &options->metrics, target, options->cpu_type,
                             options->run_control.quiet, list));
    if (options->for_each_cgroup)
        TRY(repeat_for_cgroups(selection, options->for_each_cgroup));
    if (options->all_user || options->all_kernel)
        VEC_FOREACH (event, &list->events)
            confine_levels(options, event);
    TRY(check_cpu_type(options));
    TRY(confine_to_programs(list, command, target));
    return check_aggregation(options, target);
}

static void put_joined(struct out *out, const char *const *words, size_t count, char separator)
{
    out_char(out, '\'');
    for (size_t i = 0; i < count && words[i]; i++) {
        out_repeat(out, separator, i > 0);
        out_string(out, words[i]);
    }
    out_char(out, '\'');
}

const char *count_subject(const struct capture_selection *selection, const struct target *target,
                          char **command, struct arena *arena)
{
    AUTO(out_deinit) struct out out = {0};
    const string_vec *tasks = selection->pids.count ? &selection->pids : &selection->tids;
    if (target->kind == TARGET_COMMAND) {
        put_joined(&out, (const char *const *)command, SIZE_MAX, ' ');
    } else if (tasks->count) {
        out_string(&out, selection->pids.count ? "process id " : "thread id ");
        put_joined(&out, tasks->items, tasks->count, ',');
    } else if (selection->user) {
        out_printf(&out, "user '%s'", selection->user);
    } else if (selection->cpus) {
        out_printf(&out, "'CPU(s) %s'", selection->cpus);
    } else {
        out_string(&out, "'system wide'");
    }
    return arena_strdup(arena, out_peek(&out));
}

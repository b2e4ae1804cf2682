#include "capture/coverage/target_clock.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/proc.h"

#include <unistd.h>

/* The columns of a CPU's line in /proc/stat. */
enum {
    STAT_USER,
    STAT_NICE,
    STAT_SYSTEM,
    STAT_STEAL = 7,
    STAT_COLUMNS
};

struct cpu_line {
    int cpu;
    uint64_t ns[STAT_COLUMNS];
};

static uint64_t ns_of_ticks(uint64_t ticks)
{
    return ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
}

static bool next_cpu_line(char **text, struct cpu_line *line)
{
    char *at = *text ? strstr(*text, "\ncpu") : NULL;
    if (!at)
        return false;
    line->cpu = (int)strtol(at + strlen("\ncpu"), text, 10);
    for (size_t i = 0; i < STAT_COLUMNS; i++)
        line->ns[i] = ns_of_ticks(strtoull(*text, text, 10));
    return true;
}

static uint64_t busy_time(const struct cpu_line *line)
{
    return line->ns[STAT_USER] + line->ns[STAT_NICE] + line->ns[STAT_SYSTEM];
}

struct machine_time machine_time_read(const struct target *target)
{
    AUTO_FREE char *text = file_read_trimmed("/proc/stat");
    struct machine_time time = {0};
    struct cpu_line line;
    for (char *rest = text; next_cpu_line(&rest, &line);) {
        time.cpu_count++;
        time.busy += busy_time(&line);
        time.stolen += line.ns[STAT_STEAL];
        time.has_new_cpu |= !numbers_contain(&target->online_cpus, line.cpu);
    }
    return time;
}

static struct charged_time read_cpus(const struct target *target)
{
    AUTO_FREE char *text = file_read_trimmed("/proc/stat");
    struct charged_time time = {0};
    struct cpu_line line;
    for (char *rest = text; next_cpu_line(&rest, &line);) {
        bool sampled = numbers_contain(&target->cpus, line.cpu);
        if (!sampled && target->cpus_given)
            continue;
        time.total += busy_time(&line);
        time.system += line.ns[STAT_SYSTEM];
        time.elsewhere += sampled ? 0 : busy_time(&line);
    }
    return time;
}

static struct charged_time read_cgroup(int fd)
{
    AUTO_FREE char *text = file_read_trimmed("/proc/self/fd/%d/cpu.stat", fd);
    return (struct charged_time){
        .total = (uint64_t)proc_status_first(text, "usage_usec", 0) * NS_PER_US,
        .system = (uint64_t)proc_status_first(text, "\nsystem_usec", 0) * NS_PER_US};
}

static bool read_thread(struct clocked_task *task)
{
    struct proc_stat stat;
    struct proc_schedstat sums;
    if (!proc_schedstat_read(task->id.pid, task->id.tid, &sums) ||
        !proc_stat_read(task->id.pid, task->id.tid, &stat))
        return false;
    task->last =
        (struct charged_time){.total = sums.running_ns, .system = ns_of_ticks(stat.system_ticks)};
    return true;
}

static bool read_process(const struct target_clock *clock, struct clocked_task *task)
{
    const struct workload *workload = clock->workload;
    if (workload->ended && workload->pid == task->id.pid) {
        task->last.system = timeval_ns(workload->usage.ru_stime);
        task->last.total = timeval_ns(workload->usage.ru_utime) + task->last.system;
        return true;
    }
    clockid_t id;
    struct proc_stat stat;
    struct timespec own; /* 0 in a process that has yet to run */
    if (clock_getcpuclockid(task->id.pid, &id) != 0 || clock_gettime(id, &own) != 0 ||
        !proc_stat_read(task->id.pid, 0, &stat) ||
        (task->start_ticks && stat.start_ticks != task->start_ticks))
        return false;
    task->parent = stat.parent;
    task->start_ticks = stat.start_ticks;
    task->last =
        (struct charged_time){.total = timespec_ns(own), .system = ns_of_ticks(stat.system_ticks)};
    if (task->counts_children) {
        task->last.total += ns_of_ticks(stat.children_user_ticks + stat.children_system_ticks);
        task->last.system += ns_of_ticks(stat.children_system_ticks);
    }
    return true;
}

static void add_time(struct charged_time *sum, struct charged_time more)
{
    sum->total += more.total;
    sum->system += more.system;
}

/* Parents come first, so a child that is reaped meanwhile is left out rather than counted twice.
 * Returns false if that may have happened. */
static bool read_tasks(struct target_clock *clock, struct charged_time *sum)
{
    struct clocked_task *tasks = clock->tasks.items;
    size_t kept = 0, roots = 0;
    bool whole = true;
    *sum = (struct charged_time){0};
    map_clear(&clock->index_by_pid);
    for (size_t i = 0; i < clock->tasks.count; i++) {
        struct clocked_task task = tasks[i];
        size_t parent = map_get(&clock->index_by_pid, (uint32_t)task.parent);
        if (task.id.pid && (clock->by_thread ? read_thread(&task) : read_process(clock, &task))) {
            add_time(sum, task.last);
            tasks[kept++] = task;
            *map_at(&clock->index_by_pid, (uint32_t)task.id.pid) = kept;
        } else if (parent && tasks[parent - 1].counts_children) {
            whole = false;
        } else if (parent || i < clock->root_count) {
            add_time(&clock->departed, task.last);
        }
        if (i < clock->root_count)
            roots = kept;
    }
    clock->tasks.count = kept;
    clock->root_count = roots;
    add_time(sum, clock->departed);
    return whole;
}

struct charged_time target_clock_read(struct target_clock *clock)
{
    if (clock->cgroup_fd >= 0)
        return read_cgroup(clock->cgroup_fd);
    if (clock->target->kind == TARGET_CPUS)
        return read_cpus(clock->target);
    struct charged_time sum;
    if (!read_tasks(clock, &sum))
        read_tasks(clock, &sum);
    return sum;
}

static struct clocked_task *add_task(struct target_clock *clock, struct target_thread id)
{
    VEC_PUSH(&clock->tasks, (struct clocked_task){.id = id, .counts_children = true});
    *map_at(&clock->index_by_pid, (uint32_t)id.pid) = clock->tasks.count;
    return &VEC_LAST(&clock->tasks);
}

void target_clock_add_child(struct target_clock *clock, pid_t pid)
{
    if (clock->by_thread || clock->target->kind == TARGET_CPUS)
        return;
    size_t earlier = map_get(&clock->index_by_pid, (uint32_t)pid);
    if (earlier)
        clock->tasks.items[earlier - 1].id.pid = 0;
    add_task(clock, (struct target_thread){pid, pid});
}

/* Children that already run are not sampled, yet their time becomes their parent's at their end. */
static bool is_childless(struct target_thread thread)
{
    AUTO_VEC int_vec children = {0};
    return thread_list_children(thread, &children) && !children.count;
}

bool target_clock_init(struct target_clock *clock, const struct target *target,
                       const struct counter_set *set, const struct workload *workload)
{
    *clock = (struct target_clock){.target = target,
                                   .workload = workload,
                                   .cgroup_fd = set->cgroup_fd,
                                   .by_thread = !set->attr.inherit || target->tids.count};
    if (target->kind == TARGET_CPUS && !set->cgroup)
        return true;
    if (target->cpus.count < target->online_cpus.count)
        return false;
    VEC_FOREACH (thread, &target->threads) {
        size_t known = clock->by_thread ? 0 : map_get(&clock->index_by_pid, (uint32_t)thread->pid);
        struct clocked_task *task =
            known ? &clock->tasks.items[known - 1] : add_task(clock, *thread);
        if (target->kind == TARGET_TASKS && task->counts_children)
            task->counts_children = !clock->by_thread && is_childless(*thread);
    }
    clock->root_count = clock->tasks.count;
    return true;
}

void target_clock_deinit(struct target_clock *clock)
{
    VEC_FREE(&clock->tasks);
    map_deinit(&clock->index_by_pid);
}

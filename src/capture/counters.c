/* An event's attr is settled at the first place where it is opened: that is where things are given
 * up and groups are split. Every later place must take it as it is. */
#include "capture/counters.h"

#include "base/file.h"
#include "base/text.h"
#include "capture/kernel_features.h"
#include "capture/uprobe_guard.h"
#include "event/access.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

static const struct target_thread ANY_THREAD = {-1, -1};

void counters_deinit(struct counters *counters)
{
    VEC_FOREACH (set, &counters->sets) {
        VEC_FOREACH (counter, &set->counters)
            close(counter->fd);
        VEC_FREE(&set->counters);
        close_at(&set->cgroup_fd);
    }
    uprobe_guard_destroy(STEAL(counters->guard));
    VEC_FREE(&counters->sets);
    arena_deinit(&counters->arena);
}

struct counter_set *counters_add(struct counters *counters, const struct event *event)
{
    struct counter_set *set = VEC_ADD(&counters->sets);
    set->event = event;
    set->full_attr = event_full_attr(event);
    set->name = event->name;
    set->leader = (uint32_t)counters->sets.count - 1;
    set->cgroup_fd = -1;
    return set;
}

void counters_select(struct counters *counters, const struct capture_selection *selection)
{
    VEC_FOREACH (event, &selection->events.events) {
        struct counter_set *set = counters_add(counters, event);
        set->leader = event->leader;
        set->cgroup = selection_cgroup(selection, event->leader);
    }
}

size_t counters_group_end(const struct counters *counters, size_t leader)
{
    size_t end = leader + 1;
    while (end < counters->sets.count && counters->sets.items[end].leader == leader)
        end++;
    return end;
}

uint64_t counters_stack_ring_size(const struct counters *counters, uint64_t most)
{
    enum {
        SMALLEST = 4 << 20, /* room for a few of the deepest stacks */
        BYTES_PER_HERTZ = 32 << 10,
    };
    uint64_t wanted = 0, size = SMALLEST;
    VEC_FOREACH (set, &counters->sets)
        if (set->attr.sample_type & PERF_SAMPLE_STACK_USER)
            wanted += set->attr.freq ? set->attr.sample_freq * BYTES_PER_HERTZ : most;
    while (size < MIN(wanted, most))
        size *= 2;
    return size;
}

static bool is_left_out(const struct counter_set *set)
{
    return set->failure || set->event->tool != TOOL_NONE;
}

static bool follows_threads(const struct counters *counters, const struct counter_set *set)
{
    return counters->target->kind != TARGET_CPUS && !set->event->uncore;
}

bool raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur == limit.rlim_max)
        return false;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

static int open_once(const struct counter_set *set, const struct counter *place, int group_fd)
{
    bool in_cgroup = set->cgroup_fd >= 0;
    int fd;
    do
        fd = attr_open(&set->attr, in_cgroup ? set->cgroup_fd : place->thread.tid, place->cpu,
                       group_fd, in_cgroup ? PERF_FLAG_PID_CGROUP : 0);
    while (fd == -EMFILE && raise_descriptor_limit());
    return fd;
}

/* A descriptor, or the negated errno value that says best why the set cannot be opened. */
static int open_with_fallback(struct counters *counters, struct counter_set *set,
                              const struct counter *place, int group_fd)
{
    struct perf_event_attr *attr = &set->attr;
    if (set->counters.count)
        return open_once(set, place, group_fd);

    const struct counter_set asked = *set;
    attr->disabled = group_fd < 0;
    attr->enable_on_exec = attr->disabled && counters->target->kind == TARGET_COMMAND &&
                           place->thread.tid > 0 && !set->dormant &&
                           (set->tracking || !counters->start_off);
    attr->inherit &= place->thread.tid > 0;
    if (set->event->precise_max)
        attr->precise_ip = 3;
    attr_set_size(&set->full_attr);
    int fd = open_once(set, place, group_fd);
    while (fd < 0 && event_open_fallback(set, place->cpu, -fd, &counters->arena))
        fd = open_once(set, place, group_fd);
    if (fd >= 0)
        return fd;
    /* A PMU that cannot leave out the kernel is forbidden, not missing. */
    if (fd == -EINVAL && group_fd < 0 && attr->exclude_kernel != asked.attr.exclude_kernel &&
        !attr->sample_period)
        fd = -EACCES;
    *set = asked;
    return fd;
}

static bool opens_alone(struct counters *counters, const struct counter_set *set,
                        const struct counter *place)
{
    struct counter_set trial = *set;
    AUTO_CLOSE int fd = open_with_fallback(counters, &trial, place, -1);
    return fd >= 0;
}

static struct error *unschedulable(const struct counter_set *leader, size_t size)
{
    struct error *error = error_new("the group of %zu events led by '%s' can never be scheduled: "
                                    "they do not fit on one PMU's free counters together",
                                    size, leader->name);
    error = error_hint(error, "split the group, or add :W to have it split when it does not fit");
    if (file_read_number(0, "/proc/sys/kernel/nmi_watchdog") > 0)
        error = error_hint(error, "sysctl kernel.nmi_watchdog=0 frees one more counter");
    return error;
}

static void split_group(struct counters *counters, size_t leader)
{
    for (size_t i = leader, end = counters_group_end(counters, leader); i < end; i++)
        if (!counters->sets.items[i].event->needs_leader)
            counters->sets.items[i].leader = (uint32_t)i;
}

/* Decides about a set that the kernel refused at a place. With `regrouped`, its group has changed
 * and is worth another try. */
static struct error *handle_refusal(struct counters *counters, struct counter_set *set,
                                    const struct counter *place, int code, bool *regrouped)
{
    bool forbidden = code == EACCES || code == EPERM;
    if (code == ESRCH && counters->target->kind == TARGET_TASKS)
        return NULL;
    if (forbidden && target_merely_includes(counters->target, place->thread) &&
        event_try(set->event) == 0) {
        counters->refused_threads++;
        return NULL;
    }
    if (code == ENOENT && set->cgroup && event_try(set->event) == 0)
        return error_hint(error_new("the cgroup '%s' has no perf_event controller", set->cgroup),
                          "enable any controller in the root's cgroup.subtree_control, such as "
                          "+pids: Linux adds perf_event along with it");
    struct counter_set *leader = &counters->sets.items[set->leader];
    if (!set->counters.count) {
        *regrouped = true;
        if (set != leader && !set->event->needs_leader && opens_alone(counters, set, place)) {
            if (!set->event->weak_group && !leader->event->weak_group)
                return unschedulable(leader,
                                     counters_group_end(counters, set->leader) - set->leader);
            split_group(counters, set->leader);
            return NULL;
        }
        bool refused = forbidden || code == EINVAL || open_failure_is_unsupported(code);
        if (refused && (counters->skip_refused || set->event->optional)) {
            set->failure = code;
            return NULL;
        }
    }
    return open_failure_explain(set->name, &set->attr, place->thread.tid, code);
}

static struct error *adopt(struct counters *counters, struct counter_set *set,
                           const struct counter *counter)
{
    const char *filter = set->event->filter;
    if (filter && ioctl(counter->fd, PERF_EVENT_IOC_SET_FILTER, filter) < 0)
        return error_hint(
            error_errno(errno, "the kernel refuses filter '%s' on '%s'", filter, set->name),
            "a filter compares the event's fields, as in 'fd == 1 && count > 4096'");
    return counters->opened ? counters->opened(counters->context, set, counter) : NULL;
}

/* Opens all of a group at one place, or none of it. */
static struct error *open_group_at(struct counters *counters, size_t leader, struct counter place,
                                   bool *regrouped)
{
    struct counter_set *first = &counters->sets.items[leader], *set;
    struct counter_set *end = first + (counters_group_end(counters, leader) - leader);
    for (set = first; set < end; set++) {
        if (is_left_out(set))
            continue;
        int group_fd = set == first ? -1 : VEC_LAST(&first->counters).fd;
        place.fd = open_with_fallback(counters, set, &place, group_fd);
        if (place.fd < 0)
            break;
        VEC_PUSH(&set->counters, place);
    }
    if (set < end) {
        for (struct counter_set *opened = first; opened < set; opened++)
            if (!is_left_out(opened))
                close(opened->counters.items[--opened->counters.count].fd);
        return handle_refusal(counters, set, &place, -place.fd, regrouped);
    }
    for (set = first; set < end; set++)
        if (!is_left_out(set))
            TRY(adopt(counters, set, &VEC_LAST(&set->counters)));
    return NULL;
}

bool event_serves_cpu(const struct event *event, int cpu)
{
    for (size_t i = 0; i < event->cpu_count; i++)
        if (event->cpus[i] == cpu)
            return true;
    return !event->cpu_count;
}

static struct error *open_group(struct counters *counters, size_t leader,
                                struct target_thread thread, bool *regrouped)
{
    const struct target *target = counters->target;
    const struct counter_set *set = &counters->sets.items[leader];
    if (thread.tid > 0 && !counters->per_cpu && !target->cpus_given)
        return open_group_at(counters, leader,
                             (struct counter){.fd = -1, .cpu = -1, .thread = thread}, regrouped);
    const int_vec *cpus = set->tracking ? &target->online_cpus : &target->cpus;
    VEC_FOREACH (cpu, cpus)
        if (!*regrouped && event_serves_cpu(set->event, *cpu))
            TRY(open_group_at(counters, leader,
                              (struct counter){.fd = -1, .cpu = *cpu, .thread = thread},
                              regrouped));
    return NULL;
}

struct error *counters_attach(struct counters *counters, struct target_thread thread)
{
    if (counters->guard && thread.tid > 0)
        TRY(uprobe_guard_attach(counters->guard, thread.tid));
    for (size_t leader = 0; leader < counters->sets.count;) {
        struct counter_set *sets = counters->sets.items;
        size_t end = counters_group_end(counters, leader);
        if (is_left_out(&sets[leader])) {
            leader++;
            for (size_t member = leader; member < end; member++)
                sets[member].leader = (uint32_t)leader;
            continue;
        }
        bool regrouped = false;
        if (follows_threads(counters, &sets[leader]) == (thread.tid > 0))
            TRY(open_group(counters, leader, thread, &regrouped));
        if (!regrouped)
            leader = end;
    }
    return NULL;
}

static struct error *open_everywhere(struct counters *counters)
{
    counters->refused_threads = 0;
    TRY(counters_attach(counters, ANY_THREAD));
    VEC_FOREACH (thread, &counters->target->threads)
        TRY(counters_attach(counters, *thread));
    return NULL;
}

static struct error *check_opened(const struct counters *counters)
{
    VEC_FOREACH (set, &counters->sets)
        if (set->counters.count)
            return NULL;
    if (counters->refused_threads)
        return error_new(
            "not permitted to observe that user's processes; run as that user or root");
    VEC_FOREACH (set, &counters->sets)
        if (!is_left_out(set))
            return counters->target->kind == TARGET_TASKS
                       ? error_new("the target exited before it could be measured")
                       : error_new("'%s' does not count on the chosen CPUs", set->name);
    return NULL;
}

/* Refuses groups that open but never run, or splits them if they are weak. */
static struct error *check_groups(struct counters *counters, bool *split)
{
    for (size_t leader = 0, end; leader < counters->sets.count; leader = end) {
        const struct counter_set *set = &counters->sets.items[leader];
        end = counters_group_end(counters, leader);
        if (group_gets_scheduled(set, end - leader))
            continue;
        if (!set->event->weak_group)
            return unschedulable(set, end - leader);
        split_group(counters, leader);
        *split = true;
    }
    return NULL;
}

struct error *counters_open(struct counters *counters)
{
    VEC_FOREACH (set, &counters->sets)
        if (set->cgroup && set->cgroup_fd < 0)
            TRY(cgroup_open(set->cgroup, &set->cgroup_fd));
    counters->guard = uprobe_guard_create(counters);
    TRY(open_everywhere(counters));
    bool split = false;
    TRY(check_groups(counters, &split));
    if (split) {
        VEC_FOREACH (set, &counters->sets)
            while (set->counters.count)
                close(set->counters.items[--set->counters.count].fd);
        TRY(open_everywhere(counters));
    }
    return check_opened(counters);
}

static void switch_set(const struct counter_set *set, bool on)
{
    VEC_FOREACH (counter, &set->counters)
        ioctl(counter->fd, on && !set->dormant ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void counters_set_dormant(struct counter_set *set, bool dormant)
{
    set->dormant = dormant;
    switch_set(set, set->on);
}

static void note_switch(struct counters *counters, struct counter_set *set, bool on)
{
    if (set->on != on && counters->switching)
        counters->switching(counters->context, set, on);
    set->on = on;
}

void counters_start(struct counters *counters)
{
    VEC_FOREACH (set, &counters->sets) {
        if (!set->tracking && counters->start_off)
            continue;
        if (set->attr.disabled && !set->attr.enable_on_exec)
            switch_set(set, true);
        note_switch(counters, set, true);
    }
}

u64_vec counters_count(const struct counters *counters)
{
    u64_vec counts = {0};
    VEC_FOREACH (set, &counters->sets)
        VEC_PUSH(&counts, set->counters.count);
    return counts;
}

void counters_close_since(struct counters *counters, const u64_vec *counts)
{
    for (size_t i = 0; i < counts->count; i++) {
        struct counter_set *set = &counters->sets.items[i];
        while (set->counters.count > counts->items[i])
            close(set->counters.items[--set->counters.count].fd);
    }
}

struct error *counters_attach_running(struct counters *counters, struct target_thread thread)
{
    AUTO_VEC u64_vec counts = counters_count(counters);
    VEC_FOREACH (set, &counters->sets)
        set->attr.enable_on_exec = 0;
    struct error *error = counters_attach(counters, thread);
    for (size_t i = counts.count; i--;) {
        const struct counter_set *set = &counters->sets.items[i];
        for (size_t added = counts.items[i];
             set->on && !set->dormant && added < set->counters.count; added++)
            ioctl(set->counters.items[added].fd, PERF_EVENT_IOC_ENABLE, 0);
    }
    return error;
}

struct error *counters_move_to_cpu(struct counters *counters, struct counter_set *set, int cpu,
                                   counter_hook *filter, void *context)
{
    struct counter_set whole = *set;
    whole.attr.inherit = whole.attr.enable_on_exec = whole.attr.context_switch = 0;
    struct counter counter = {.cpu = cpu, .thread = ANY_THREAD, .filtered = true};
    AUTO_CLOSE int fd = counter.fd = open_once(&whole, &counter, -1);
    if (fd < 0)
        return open_failure_explain(set->name, &whole.attr, -1, -fd);
    TRY(filter(context, set, &counter));
    TRY(adopt(counters, set, &counter));
    size_t kept = 0;
    VEC_FOREACH (own, &set->counters) {
        if (own->cpu == cpu && !set->attr.context_switch)
            close(own->fd);
        else
            set->counters.items[kept++] = *own;
    }
    set->counters.count = kept;
    VEC_PUSH(&set->counters, counter);
    if (set->on && !set->dormant)
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    fd = -1;
    return NULL;
}

struct error *counters_add_bpf_output(struct counters *counters, struct counter_set *set, int cpu)
{
    struct counter_set output = *set;
    struct perf_event_attr *attr = &output.attr;
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_BPF_OUTPUT;
    attr->inherit = attr->enable_on_exec = attr->context_switch = 0;
    attr->exclude_callchain_kernel = attr->exclude_callchain_user = 1;
    struct counter counter = {.cpu = cpu, .thread = ANY_THREAD};
    counter.fd = open_once(&output, &counter, -1);
    if (counter.fd < 0)
        return open_failure_explain(set->name, attr, -1, -counter.fd);
    VEC_PUSH(&set->counters, counter);
    TRY(adopt(counters, set, &counter));
    if (!counters->start_off)
        ioctl(counter.fd, PERF_EVENT_IOC_ENABLE, 0);
    return NULL;
}

bool counters_switch(struct counters *counters, const char *name, bool on)
{
    bool found = false;
    counters->switched = true;
    /* Backwards, so that a leader starts a group whose members are ready. */
    for (size_t i = counters->sets.count; i--;) {
        struct counter_set *set = &counters->sets.items[i];
        bool chosen = name ? text_equals(name, set->name) || text_equals(name, set->event->name) ||
                                 text_equals(name, set->event->logical_name)
                           : on || set->leader == i;
        if (!chosen || set->tracking)
            continue;
        note_switch(counters, set, on && set->on);
        switch_set(set, on);
        note_switch(counters, set, on);
        found = true;
    }
    return found;
}

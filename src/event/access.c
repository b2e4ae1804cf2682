#include "event/access.h"

#include "base/file.h"
#include "base/text.h"
#include "event/pmu.h"
#include "event/tracefs.h"

#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/hw_breakpoint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int attr_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
              unsigned long flags)
{
    /* The kernel writes to the attr when it finds it too big. */
    struct event_attr copy = {0};
    memcpy(&copy, attr, MIN(MAX(attr->size, sizeof *attr), sizeof copy));
    if (!attr->size)
        copy.base.size = sizeof *attr;
    long fd = syscall(SYS_perf_event_open, &copy, pid, cpu, group_fd, flags | PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

int event_try(const struct event *event)
{
    struct event_attr attr = event_full_attr(event);
    attr.base.disabled = 1;
    bool on_cpu = event->uncore && event->cpu_count;
    pid_t pid = on_cpu ? -1 : 0;
    int cpu = on_cpu ? event->cpus[0] : -1;
    AUTO_CLOSE int fd = attr_open(&attr.base, pid, cpu, -1, 0);
    if (fd == -EACCES && !event->levels_given && !event_needs_kernel(event)) {
        attr.base.exclude_kernel = attr.base.exclude_hv = 1;
        fd = attr_open(&attr.base, pid, cpu, -1, 0);
        if (fd == -EINVAL || fd == -EOPNOTSUPP) /* the PMU cannot tell the levels apart */
            return EACCES;
    }
    return fd < 0 ? -fd : 0;
}

bool open_failure_is_unsupported(int code)
{
    return code == ENOENT || code == EOPNOTSUPP || code == ENODEV || code == ENXIO ||
           code == EINVAL;
}

static bool fires_in_user_space(const struct event *event)
{
    AUTO_FREE char *tracefs = NULL;
    AUTO_PTR(error_free) struct error *error = tracefs_locate(&tracefs);
    if (error)
        return false;
    AUTO(arena_deinit) struct arena arena = {0};
    const char *name = event->name;
    uint64_t id = 0;
    error = tracepoint_id(tracefs, name, &id);
    if (error || id != event->attr.config)
        name = tracepoint_with_id(tracefs, event->attr.config, &arena);
    AUTO_FREE char *uprobes = file_read_trimmed("%s/uprobe_events", tracefs);
    return name && tracepoint_fires_in_user_space(name, uprobes);
}

bool event_needs_kernel(const struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (attr->type == PERF_TYPE_TRACEPOINT)
        return !fires_in_user_space(event);
    return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                                attr->config == PERF_COUNT_SW_CGROUP_SWITCHES);
}

bool access_has_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets) != 0 ||
        !(sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)))
        return false;
    /* Only the initial user namespace maps every id. */
    AUTO_FREE char *map = file_read_trimmed("/proc/self/uid_map");
    return !map || text_ends_with(map, " 4294967295");
}

struct perf_access access_read(void)
{
    return (struct perf_access){
        .paranoid = (int)file_read_number(INT_MAX, "/proc/sys/kernel/perf_event_paranoid"),
        .privileged = access_has_capability(CAP_PERFMON) || access_has_capability(CAP_SYS_ADMIN),
        .seccomp = prctl(PR_GET_SECCOMP) > 0,
    };
}

bool access_call_is_blocked(void)
{
    /* The kernel checks the flags before any permission, so EINVAL shows that it saw the call. */
    return attr_open(&(struct perf_event_attr){0}, 0, -1, -1, ULONG_MAX) != -EINVAL;
}

struct error *access_blocked_error(void)
{
    if (!access_read().seccomp)
        return error_new("this kernel has no perf events: it needs CONFIG_PERF_EVENTS");
    return error_hint(error_new("a seccomp filter blocks perf_event_open"),
                      "allow that system call: in Docker, add --cap-add PERFMON (SYS_ADMIN before "
                      "Docker 23); in a systemd unit, SystemCallFilter=perf_event_open");
}

struct error *access_paranoid_error(int paranoid, int needed, const char *what)
{
    return error_hint(
        error_new("kernel.perf_event_paranoid is %d, which forbids %s", paranoid, what),
        "allow it with 'sudo sysctl kernel.perf_event_paranoid=%d', or run with CAP_PERFMON or as "
        "root",
        needed);
}

static struct error *explain_denial(const struct perf_event_attr *attr, pid_t pid, int code)
{
    struct perf_access access = access_read();
    int level = access.paranoid;
    struct perf_event_attr least = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1};
    AUTO_CLOSE int own = attr_open(&least, 0, -1, -1, 0);
    AUTO_CLOSE int theirs = pid > 0 ? attr_open(&least, pid, -1, -1, 0) : -ESRCH;
    if (own >= 0 && theirs == -EACCES)
        return error_hint(
            error_new("task %d is another user's, or has made itself undumpable", pid),
            "run as its owner, or with CAP_PERFMON or as root");
    if (own < 0 && level > 2 && access.privileged && !access_has_capability(CAP_SYS_ADMIN))
        return error_hint(error_new("kernel.perf_event_paranoid is %d, where CAP_PERFMON is not "
                                    "enough",
                                    level),
                          "allow it with 'sudo sysctl kernel.perf_event_paranoid=2'");
    if (!access.privileged) {
        if (code == EPERM && attr->type == PERF_TYPE_TRACEPOINT && level > -1 &&
            attr->sample_type & PERF_SAMPLE_RAW)
            return access_paranoid_error(level, -1, "reading this tracepoint's fields");
        if (pid == -1 && level > 0)
            return access_paranoid_error(level, 0, "measuring whole CPUs");
        if (own < 0 && level > 2)
            return access_paranoid_error(level, 2, "perf events to all but root");
        if (!attr->exclude_kernel && level > 1)
            return access_paranoid_error(level, 1, "measuring the kernel");
        if (own >= 0)
            return error_hint(error_new("the kernel keeps this event for privileged users"),
                              "run with CAP_PERFMON or as root");
    }
    return error_hint(
        error_errno(code, "the kernel refused, though perf_event_paranoid allows it"),
        "a security module (SELinux, AppArmor, lockdown) may be the cause: see dmesg");
}

static struct error *explain_unsupported(const struct perf_event_attr *attr, int code)
{
    AUTO_PTR(pmu_set_destroy) struct pmu_set *pmus = pmu_set_create();
    bool on_core = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
                   attr->type == PERF_TYPE_RAW;
    if (on_core && !pmu_cores(pmus)->count)
        return error_hint(error_new("not supported: this machine has no hardware PMU"),
                          "use a software event such as cpu-clock; in a virtual machine, have "
                          "the host pass the PMU through");
    if (attr->type == PERF_TYPE_BREAKPOINT)
        return error_hint(error_new("this CPU does not support such a breakpoint"),
                          "the length must be 1, 2, 4 or 8 and divide the address%s",
                          attr->bp_type == HW_BREAKPOINT_R ? "; x86 watches reads only as rw" : "");
    int64_t most = file_read_number(INT64_MAX, "/proc/sys/kernel/perf_event_max_sample_rate");
    if (attr->freq && attr->sample_freq > (uint64_t)most)
        return error_new("the rate is above kernel.perf_event_max_sample_rate, which is %lld; ask "
                         "for less, or raise that with sysctl",
                         (long long)most);
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK && code != ENOENT)
        return error_new("not supported with branch stacks, which need a hardware event on a CPU "
                         "that records branches");
    if (attr->precise_ip && on_core && code != ENOENT)
        return error_new("not supported at precise level %d; use fewer p modifiers, or P",
                         (int)attr->precise_ip);
    if (attr->sample_period && code != ENOENT)
        return error_errno(code, "not supported for sampling with these settings; 'sonde stat' may "
                                 "still count it");
    return error_errno(code, "not supported on this machine");
}

struct error *open_failure_reason(const struct perf_event_attr *attr, pid_t pid, int code)
{
    if (access_call_is_blocked())
        return access_blocked_error();
    if (open_failure_is_unsupported(code))
        return explain_unsupported(attr, code);
    switch (code) {
    case EACCES:
    case EPERM:
        return explain_denial(attr, pid, code);
    case ESRCH:
        return error_new("task %d does not exist", pid);
    case EMFILE:
        return error_new("too many open files: each event takes one for each thread or CPU; raise "
                         "the limit with 'ulimit -n'");
    case ENOSPC:
        return error_new("no hardware breakpoint or counter is free; ask for fewer");
    case EBUSY:
        return error_new("another program has the PMU to itself");
    case EOVERFLOW:
        return error_new("the stack depth is above kernel.perf_event_max_stack; ask for less, or "
                         "raise that with sysctl");
    case E2BIG:
        return error_new("this kernel is too old for one of its settings, or its group is too big");
    default:
        return error_errno(code, "perf_event_open failed");
    }
}

struct error *open_failure_explain(const char *name, const struct perf_event_attr *attr, pid_t pid,
                                   int code)
{
    struct error *error =
        error_context(open_failure_reason(attr, pid, code), "cannot open '%s'", name);
    error->code = code;
    return error;
}

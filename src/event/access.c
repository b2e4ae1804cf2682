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

#define CACHE_READ(cache, result)                                                                  \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_RESULT_##result << 16
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name

/* What Arm's and Apple's PMUs call the generic events, the better name first. */
static const struct {
    uint32_t type, config;
    const char *name;
} arm_names[] = {
    {HARDWARE(CPU_CYCLES), "cpu_cycles"},
    {HARDWARE(CPU_CYCLES), "cycles"},
    {HARDWARE(INSTRUCTIONS), "inst_retired"},
    {HARDWARE(INSTRUCTIONS), "instructions"},
    {HARDWARE(CACHE_REFERENCES), "l1d_cache"},
    {HARDWARE(CACHE_MISSES), "l1d_cache_refill"},
    {HARDWARE(BRANCH_INSTRUCTIONS), "br_retired"},
    {HARDWARE(BRANCH_INSTRUCTIONS), "pc_write_retired"},
    {HARDWARE(BRANCH_MISSES), "br_mis_pred"},
    {HARDWARE(BUS_CYCLES), "bus_cycles"},
    {HARDWARE(STALLED_CYCLES_FRONTEND), "stall_frontend"},
    {HARDWARE(STALLED_CYCLES_BACKEND), "stall_backend"},
    {CACHE_READ(L1D, ACCESS), "l1d_cache"},
    {CACHE_READ(L1D, MISS), "l1d_cache_refill"},
    {CACHE_READ(L1I, ACCESS), "l1i_cache"},
    {CACHE_READ(L1I, MISS), "l1i_cache_refill"},
    {CACHE_READ(LL, ACCESS), "ll_cache_rd"},
    {CACHE_READ(LL, MISS), "ll_cache_miss_rd"},
    {CACHE_READ(DTLB, ACCESS), "l1d_tlb"},
    {CACHE_READ(DTLB, MISS), "l1d_tlb_refill"},
    {CACHE_READ(ITLB, ACCESS), "l1i_tlb"},
    {CACHE_READ(ITLB, MISS), "l1i_tlb_refill"},
    {CACHE_READ(BPU, ACCESS), "br_pred"},
    {CACHE_READ(BPU, MISS), "br_mis_pred"},
};

static bool use_own_code(struct perf_event_attr *attr)
{
    AUTO_PTR(pmu_set_destroy) struct pmu_set *pmus = pmu_set_create();
    const struct pmu *pmu = pmu_with_type(pmus, (uint32_t)(attr->config >> 32));
    for (size_t i = 0; pmu && i < COUNT_OF(arm_names); i++) {
        struct pmu_alias alias;
        uint64_t code;
        if (arm_names[i].type == attr->type && arm_names[i].config == (uint32_t)attr->config &&
            pmu_read_alias(pmu, arm_names[i].name, &pmus->arena, &alias) &&
            text_after(alias.terms, "event=") &&
            parse_u64(text_after(alias.terms, "event="), &code)) {
            attr->type = pmu->type;
            attr->config = code;
            return true;
        }
    }
    return false;
}

bool event_adapt_to_pmu(const struct event *event, struct perf_event_attr *attr, int cpu, int code)
{
    /* Before Linux 6.6, a generic event cannot name a kind of arm64 core. A CPU implies the kind.
     * Without one, the kernel would count on whichever kind it found first. */
    if (code == ENOENT && attr_is_generic_hardware(attr) && attr->config >> 32) {
        if (cpu < 0)
            return use_own_code(attr);
        attr->config = (uint32_t)attr->config;
        return true;
    }
    /* Some PMUs cannot tell hosts from guests, and Apple's cannot count in guests. */
    if (event->hosts_given || attr->exclude_guest != event->attr.exclude_guest ||
        !(attr->exclude_guest ? open_failure_is_unsupported(code) : code == EOPNOTSUPP))
        return false;
    attr->exclude_guest = !attr->exclude_guest;
    return true;
}

int event_open_adapted(const struct event *event, struct perf_event_attr *attr, int group_fd)
{
    bool on_cpu = event->uncore && event->cpu_count;
    int cpu = on_cpu ? event->cpus[0] : -1, fd;
    do
        fd = attr_open(attr, on_cpu ? -1 : 0, cpu, group_fd, 0);
    while (fd < 0 && event_adapt_to_pmu(event, attr, cpu, -fd));
    return fd;
}

int event_try(const struct event *event)
{
    struct event_attr attr = event_full_attr(event);
    attr.base.disabled = 1;
    AUTO_CLOSE int fd = event_open_adapted(event, &attr.base, -1);
    if (fd == -EACCES && !event->levels_given && !event_needs_kernel(event)) {
        attr.base.exclude_kernel = attr.base.exclude_hv = 1;
        fd = event_open_adapted(event, &attr.base, -1);
        /* The PMU cannot tell the levels apart. */
        if ((fd == -EINVAL || fd == -EOPNOTSUPP) && !attr_is_generic_hardware(&event->attr))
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
    bool on_core = attr_is_generic_hardware(attr) || attr->type == PERF_TYPE_RAW;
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
    if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK && code != ENOENT)
        return error_hint(error_new("not supported with an lbr call graph, which needs a hardware "
                                    "event on an Intel CPU"),
                          "use -g");
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK && code != ENOENT)
        return error_new("not supported with branch stacks, which need a hardware event on a CPU "
                         "that records branches");
    if (attr->precise_ip && pmu_named(pmus, "ibs_op") && on_core)
        return error_hint(error_new("not supported at precise level %d", (int)attr->precise_ip),
                          "AMD's CPUs sample only cycles precisely, up to pp, without u or k, and "
                          "with a period that 16 divides; P falls back on plain samples");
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
    case ENODATA:
        return error_new("loads give their data source only when they are precise; add P");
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

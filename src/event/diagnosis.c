#include "event/diagnosis.h"

#include "base/file.h"
#include "base/out.h"
#include "base/text.h"
#include "event/access.h"
#include "event/pmu.h"
#include "event/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    USUAL_RATE = 4000,
    AMPLE_RING_KB = 2048, /* for each CPU: some 30 stack dumps */
    MOST_COUNTERS = 64,
};

static PRINTF_LIKE(3) void pass(struct diagnosis *diagnosis, const char *topic, const char *format,
                                ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *detail = xvasprintf(format, arguments);
    va_end(arguments);
    VEC_PUSH(&diagnosis->findings,
             (struct diagnosis_finding){
                 .topic = topic, .ok = true, .detail = arena_strdup(&diagnosis->arena, detail)});
}

static void gap(struct diagnosis *diagnosis, const char *topic, const char *detail,
                const char *remedy)
{
    VEC_PUSH(&diagnosis->findings,
             (struct diagnosis_finding){
                 .topic = topic, .ok = false, .detail = detail, .remedy = remedy});
}

/* An error's first line is the problem, and the rest the remedy. Takes the error. */
static void gap_from(struct diagnosis *diagnosis, const char *topic, struct error *error)
{
    char *remedy = arena_strdup(&diagnosis->arena, error->message);
    const char *detail = strsep(&remedy, "\n");
    gap(diagnosis, topic, detail, remedy ? remedy : "see dmesg for the kernel's reason");
    error_free(error);
}

static struct error *try_attr(struct perf_event_attr attr)
{
    attr.disabled = 1;
    AUTO_CLOSE int fd = attr_open(&attr, 0, -1, -1, 0);
    return fd < 0 ? open_failure_reason(&attr, 0, -fd) : NULL;
}

static void check_permissions(struct diagnosis *diagnosis)
{
    struct perf_access access = access_read();
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1};
    struct error *error = try_attr(attr);
    diagnosis->can_measure = !error;
    if (error)
        gap_from(diagnosis, "own processes", error);
    else
        pass(diagnosis, "own processes", "kernel.perf_event_paranoid is %d%s", access.paranoid,
             access.privileged ? ", and this user is exempt from it" : "");

    attr.exclude_kernel = 0;
    if (!access.privileged && access.paranoid > 1 && !access_call_is_blocked())
        error = access_paranoid_error(access.paranoid, 1, "measuring the kernel");
    else
        error = try_attr(attr);
    if (error)
        gap_from(diagnosis, "kernel", error);
    else
        pass(diagnosis, "kernel", "kernel time, stacks and events such as context switches");

    if (access_call_is_blocked())
        gap_from(diagnosis, "whole CPUs", access_blocked_error());
    else if (access.privileged || access.paranoid <= 0)
        pass(diagnosis, "whole CPUs", "-a, -C and -G are permitted");
    else
        gap_from(diagnosis, "whole CPUs",
                 access_paranoid_error(access.paranoid, 0, "measuring whole CPUs"));
}

static int count_counters(const struct event *event)
{
    struct perf_event_attr attr = event->attr;
    int fds[MOST_COUNTERS], count = 0;
    for (; count < MOST_COUNTERS; count++) {
        /* arm64 reserves no counter for a leader that nothing will enable. */
        attr.disabled = attr.enable_on_exec = count == 0;
        if ((fds[count] = event_open_adapted(event, &attr, count ? fds[0] : -1)) < 0)
            break;
    }
    for (int i = 0; i < count; i++)
        close(fds[i]);
    return count;
}

static void check_hardware(struct diagnosis *diagnosis)
{
    AUTO(event_list_deinit) struct event_list cycles = {0};
    struct error *error = event_list_parse(&cycles, "cycles:u");
    if (error) {
        gap_from(diagnosis, "hardware PMU", error);
        return;
    }
    struct event first = cycles.events.items[0];
    int code = event_try(&first);
    if (code && !first.pmu) {
        gap(diagnosis, "hardware PMU", "this machine has none, so sampling uses the clock",
            "in a virtual machine, have the host pass the PMU through");
        return;
    }
    if (code) {
        gap_from(diagnosis, "hardware PMU", open_failure_reason(&first.attr, 0, code));
        return;
    }
    AUTO(out_deinit) struct out kinds = {0};
    VEC_FOREACH (event, &cycles.events)
        out_printf(&kinds, "%s%s, up to %d events at once", kinds.length ? "; " : "",
                   event->pmu ? event->pmu : "cpu", count_counters(event));
    pass(diagnosis, "hardware PMU", "%s", out_peek(&kinds));
    if (file_read_number(0, "/proc/sys/kernel/nmi_watchdog") > 0)
        gap(diagnosis, "NMI watchdog", "it may hold one hardware counter",
            "free that with 'sudo sysctl kernel.nmi_watchdog=0'");

    first.attr.sample_period = 1000000;
    first.attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
    first.attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
    if (event_try(&first))
        gap(diagnosis, "branch stacks", "this PMU records no branches, so -b and -j do not work",
            "use a CPU with LBR or BRBE, outside a virtual machine");
    else
        pass(diagnosis, "branch stacks", "-b and -j work");
}

static void check_probes(struct diagnosis *diagnosis, const char *tracefs, const char *topic,
                         const char *file, const char *config)
{
    struct arena *arena = &diagnosis->arena;
    const char *path = tracefs ? arena_printf(arena, "%s/%s", tracefs, file) : NULL;
    AUTO_CLOSE int fd = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    int code = errno;
    AUTO_PTR(pmu_set_destroy) struct pmu_set *pmus = pmu_set_create();
    if (fd >= 0)
        pass(diagnosis, topic, "%s is writable", path);
    else if (path ? code == ENOENT : !pmu_named(pmus, arena_copy(arena, topic, strlen(topic) - 1)))
        gap(diagnosis, topic, "this kernel was built without them",
            arena_printf(arena, "use a kernel with %s", config));
    else if (!path)
        gap(diagnosis, topic, "they are defined through tracefs", "run as root");
    else
        gap(diagnosis, topic, arena_printf(arena, "cannot write to %s: %s", path, strerror(code)),
            geteuid() ? "run as root" : "remount tracefs read-write, or turn off kernel lockdown");
}

static void check_tracing(struct diagnosis *diagnosis)
{
    AUTO_FREE char *tracefs = NULL;
    struct error *error = tracefs_locate(&tracefs);
    if (error)
        gap_from(diagnosis, "tracefs", error);
    else
        pass(diagnosis, "tracefs", "readable at %s", tracefs);
    check_probes(diagnosis, tracefs, "uprobes", "uprobe_events", "CONFIG_UPROBE_EVENTS");
    check_probes(diagnosis, tracefs, "kprobes", "kprobe_events", "CONFIG_KPROBE_EVENTS");
}

static bool kernel_addresses_are_shown(void)
{
    char text[8192] = {0};
    AUTO_CLOSE int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    for (ssize_t size = 0, got = 1; fd >= 0 && got > 0; size += got)
        got = read(fd, text + size, sizeof text - 1 - size);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (strtoull(line, NULL, 16))
            return true;
    return false;
}

static void check_symbols(struct diagnosis *diagnosis)
{
    int64_t restriction = file_read_number(0, "/proc/sys/kernel/kptr_restrict");
    struct perf_access access = access_read();
    bool exempt = access_has_capability(CAP_SYSLOG);
    if (kernel_addresses_are_shown())
        pass(diagnosis, "kernel symbols", "/proc/kallsyms shows their addresses");
    else if (restriction > exempt)
        gap(diagnosis, "kernel symbols",
            arena_printf(&diagnosis->arena, "kernel.kptr_restrict is %" PRId64 ", which hides them",
                         restriction),
            arena_printf(&diagnosis->arena,
                         "show them with 'sudo sysctl kernel.kptr_restrict=%d%s'", exempt,
                         access.paranoid > 1 && !exempt ? " kernel.perf_event_paranoid=1" : ""));
    else if (access.paranoid > 1 && !exempt)
        gap_from(diagnosis, "kernel symbols",
                 access_paranoid_error(access.paranoid, 1, "reading their addresses"));
    else
        gap(diagnosis, "kernel symbols", "/proc/kallsyms is missing or empty",
            "give report the kernel's image with --vmlinux");
}

static void check_limits(struct diagnosis *diagnosis)
{
    struct arena *arena = &diagnosis->arena;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    uint64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t each_kb = file_read_number(0, "/proc/sys/kernel/perf_event_mlock_kb") +
                       limit.rlim_cur / 1024 / MAX(cpus, 1);
    if (limit.rlim_cur == RLIM_INFINITY || access_has_capability(CAP_IPC_LOCK) ||
        access_read().paranoid < 0)
        pass(diagnosis, "locked memory", "no limit on ring buffers");
    else if (each_kb > AMPLE_RING_KB)
        pass(diagnosis, "locked memory", "%" PRIu64 " KB of ring buffer for each CPU", each_kb);
    else
        gap(diagnosis, "locked memory",
            arena_printf(arena,
                         "only %" PRIu64 " KB of ring buffer for each CPU, so -g may lose samples",
                         each_kb),
            "raise 'ulimit -l', or run 'sudo sysctl kernel.perf_event_mlock_kb=8196'");

    int64_t rate = file_read_number(0, "/proc/sys/kernel/perf_event_max_sample_rate");
    const char *detail = arena_printf(arena, "up to %" PRId64 " samples a second", rate);
    if (rate >= USUAL_RATE)
        pass(diagnosis, "sample rate", "%s", detail);
    else
        gap(diagnosis, "sample rate", detail,
            "raise it with 'sudo sysctl kernel.perf_event_max_sample_rate=100000'");
}

void diagnosis_init(struct diagnosis *diagnosis)
{
    *diagnosis = (struct diagnosis){0};
    struct utsname system = {0};
    uname(&system);
    pass(diagnosis, "system", "Linux %s on %s, as user %u", system.release, system.machine,
         geteuid());
    check_permissions(diagnosis);
    check_hardware(diagnosis);
    check_tracing(diagnosis);
    check_symbols(diagnosis);
    check_limits(diagnosis);
}

void diagnosis_deinit(struct diagnosis *diagnosis)
{
    VEC_FREE(&diagnosis->findings);
    arena_deinit(&diagnosis->arena);
}

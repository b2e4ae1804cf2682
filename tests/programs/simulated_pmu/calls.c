/* The calls of the C library through which a profiler reaches its events. */
#define _GNU_SOURCE
#include "simulation.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_DESCRIPTORS = 16384,
};

static struct simulated_event events[MOST_DESCRIPTORS];

struct simulated_event *simulated_event_of(int fd)
{
    return fd >= 0 && fd < MOST_DESCRIPTORS && events[fd].open ? &events[fd] : NULL;
}

struct simulated_event *simulated_event_with_id(uint64_t id)
{
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
        if (events[fd].id == id)
            return &events[fd];
    return NULL;
}

static void log_open(const struct simulated_event *event, int group_fd, int code)
{
    const char *path = getenv("SIMULATED_LOG");
    FILE *log = path && (event->pmu || code) ? fopen(path, "ae") : NULL;
    if (!log)
        return;
    const struct perf_event_attr *attr = &event->attr;
    fprintf(log,
            "{\"pmu\": \"%s\", \"error\": \"%s\", \"fd\": %d, \"group\": %d, \"pid\": %d, "
            "\"cpu\": %d, \"code\": %" PRIu64 ", \"type\": %u, \"config\": %llu, "
            "\"config1\": %llu, \"period\": %llu, \"sample_type\": %llu, \"precise\": %d, "
            "\"exclude_guest\": %d, \"exclude_kernel\": %d}\n",
            event->pmu ? event->pmu->name : "", code ? strerrorname_np(code) : "", event->fd,
            group_fd, event->pid, event->cpu, event->code, attr->type, attr->config, attr->config1,
            attr->sample_period, attr->sample_type, attr->precise_ip, attr->exclude_guest,
            attr->exclude_kernel);
    fclose(log);
}

static void turn_into_clock(struct perf_event_attr *attr)
{
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_CPU_CLOCK;
    attr->config1 = attr->config2 = attr->branch_sample_type = 0;
    attr->precise_ip = 0;
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
        attr->exclude_callchain_user = 0;
    attr->sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
}

/* The kernel checks permissions before it asks a driver. */
static bool is_forbidden(struct perf_event_attr *clock, int pid, int cpu, long flags)
{
    int fd = (int)REAL(syscall)(SYS_perf_event_open, clock, pid, cpu, -1, flags);
    if (fd >= 0)
        REAL(close)(fd);
    return fd < 0 && errno == EACCES;
}

static long open_event(struct perf_event_attr *asked, int pid, int cpu, int group_fd, long flags)
{
    union {
        struct perf_event_attr attr;
        char newer[512];
    } backing = {0};
    memcpy(&backing, asked, asked->size && asked->size <= sizeof backing ? asked->size : 64);
    struct simulated_event event = {
        .open = true, .fd = -1, .pid = pid, .cpu = cpu, .attr = backing.attr};
    struct simulated_event *leader = simulated_event_of(group_fd);
    event.leader = leader ? leader : &event;
    /* The kernel looks at the flags before the event. */
    int code = flags & ~0xf ? EINVAL : simulated_init(&event);
    if (!code && event.leader->member_count == MOST_MEMBERS)
        code = E2BIG;
    if (event.pmu)
        turn_into_clock(&backing.attr);
    /* No event watches the host's CPUs. Root's uncore counts are made up, and so is all
     * of -a with SIMULATED_CPUS. Any other is refused, as it is without privilege. */
    bool uncore = event.pmu && strcmp(event.pmu->driver->name, "uncore") == 0;
    if (pid == -1 && ((uncore && geteuid() == 0) || getenv("SIMULATED_CPUS")))
        pid = 0;
    /* Unknown flags go on to the kernel, which refuses them before it looks at the target. */
    bool known_flags = (unsigned long)flags < 2 * PERF_FLAG_FD_CLOEXEC;
    if (known_flags && (pid == -1 || flags & PERF_FLAG_PID_CGROUP)) {
        log_open(&event, group_fd, EACCES);
        errno = EACCES;
        return -1;
    }
    if (!code) {
        event.fd = (int)REAL(syscall)(SYS_perf_event_open, &backing, pid, cpu, group_fd, flags);
        code = event.fd < 0 ? errno : 0;
    }
    if (code && event.pmu && is_forbidden(&backing.attr, pid, cpu, flags))
        code = EACCES;
    log_open(&event, group_fd, code);
    if (code) {
        errno = code;
        return -1;
    }
    if (event.fd >= MOST_DESCRIPTORS)
        abort();
    REAL(ioctl)(event.fd, PERF_EVENT_IOC_ID, &event.id);
    event.leader = leader ? leader : &events[event.fd];
    events[event.fd] = event;
    event.leader->members[event.leader->member_count++] = &events[event.fd];
    return event.fd;
}

long syscall(long number, ...)
{
    long args[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        args[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_perf_event_open)
        return open_event((void *)args[0], (int)args[1], (int)args[2], (int)args[3], args[4]);
    return REAL(syscall)(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

int close(int fd)
{
    struct simulated_event *event = simulated_event_of(fd);
    if (event) {
        simulated_move_records();
        struct simulated_event *leader = event->leader;
        unsigned kept = 0;
        for (unsigned i = 0; i < leader->member_count; i++)
            if (leader->members[i] != event)
                leader->members[kept++] = leader->members[i];
        leader->member_count = kept;
        event->open = false;
    }
    return REAL(close)(fd);
}

/* A group that samples keeps the clock's values, which agree with its samples. */
static bool has_fixed_counts(const struct simulated_event *leader)
{
    bool simulated = false;
    for (unsigned i = 0; i < leader->member_count; i++) {
        if (leader->members[i]->attr.sample_period)
            return false;
        simulated |= leader->members[i]->pmu != NULL;
    }
    return simulated;
}

static void replace_counts(const struct simulated_event *event, uint64_t *words)
{
    uint64_t format = event->attr.read_format;
    bool group = format & PERF_FORMAT_GROUP;
    if (!group && !event->pmu)
        return;
    /* A task spends the same time on each kind of core. */
    bool moves = event->cpu < 0 && event->pmu && event->pmu->driver->generic;
    unsigned kinds = moves ? simulated_core_kinds() : 1;
    uint64_t *next = words + 1;
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED) {
        if (!*next)
            return;
        *next++ = RUN_NS;
    }
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        *next++ = RUN_NS / kinds;
    if (!group) {
        words[0] = simulated_count(event) / kinds;
        return;
    }
    size_t stride = 1 + !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST);
    for (unsigned i = 0; i < event->leader->member_count; i++)
        if (event->leader->members[i]->pmu)
            next[i * stride] = simulated_count(event->leader->members[i]) / kinds;
}

ssize_t read(int fd, void *buffer, size_t size)
{
    ssize_t got = REAL(read)(fd, buffer, size);
    const struct simulated_event *event = simulated_event_of(fd);
    if (got > 0 && event && has_fixed_counts(event->leader))
        replace_counts(event, buffer);
    return got;
}

ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room)
{
    return read(fd, buffer, size);
}

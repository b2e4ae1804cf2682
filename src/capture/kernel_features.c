#include "capture/kernel_features.h"

#include "base/clock.h"
#include "base/file.h"
#include "event/access.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* CPU time in which a group that shares the PMU with others is sure to have had a turn. */
#define SCHEDULING_TRIAL_NS (100 * NS_PER_MS)

struct perf_event_attr dummy_attr(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
}

void attr_set_size(struct event_attr *attr)
{
    const uint8_t *bytes = (const uint8_t *)attr;
    size_t size = sizeof *attr;
    while (size > PERF_ATTR_SIZE_VER5 && !bytes[size - 1])
        size--;
    attr->base.size = (uint32_t)ALIGN_UP(size, sizeof(uint64_t));
}

static bool opens(const struct perf_event_attr *attr)
{
    AUTO_CLOSE int fd = attr_open(attr, 0, -1, -1, 0);
    return fd >= 0;
}

#define OPENS_WITH(...)                                                                            \
    ({                                                                                             \
        struct perf_event_attr attr = dummy_attr();                                                \
        __VA_ARGS__;                                                                               \
        opens(&attr);                                                                              \
    })

struct kernel_features kernel_features_probe(void)
{
    return (struct kernel_features){
        .build_ids = OPENS_WITH(attr.build_id = 1),
        .kernel_symbols = OPENS_WITH(attr.ksymbol = 1),
        .lost_counts = OPENS_WITH(attr.read_format = PERF_FORMAT_LOST),
        .inherited_reads =
            OPENS_WITH(attr.inherit = 1, attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID),
        .kernel_sampling = OPENS_WITH(attr.exclude_kernel = 0),
        .highest_frequency =
            (uint64_t)file_read_number(INT32_MAX, "/proc/sys/kernel/perf_event_max_sample_rate"),
        .deepest_chain = (uint32_t)file_read_number(PERF_MAX_STACK_DEPTH,
                                                    "/proc/sys/kernel/perf_event_max_stack"),
    };
}

bool event_open_fallback(struct counter_set *set, int cpu, int code, struct arena *arena)
{
    struct perf_event_attr *attr = &set->attr;
    const struct event *event = set->event;
    if (code == EACCES || code == EPERM) {
        /* Newer kernels refuse a chain that could have a kernel part, even if none ever does. */
        if (attr->exclude_kernel && attr->sample_type & PERF_SAMPLE_CALLCHAIN &&
            !attr->exclude_callchain_kernel) {
            attr->exclude_callchain_kernel = 1;
            return true;
        }
        if (attr->exclude_kernel || event->levels_given || event_needs_kernel(event))
            return false;
        attr->exclude_kernel = attr->exclude_hv = set->kernel_denied = true;
        set->name = event_name_with_modifiers(arena, set->name, "u");
        return true;
    }
    if (code != EINVAL && !open_failure_is_unsupported(code))
        return false;
    if (event->precise_max && attr->precise_ip) {
        attr->precise_ip--;
        return true;
    }
    if (!event_adapt_to_pmu(event, attr, cpu, code))
        return false;
    attr->precise_ip = event->precise_max ? 3 : attr->precise_ip;
    return true;
}

static bool runs_in_trial(int fd, const struct event *event)
{
    struct {
        uint64_t value, running;
    } count = {0};
    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + SCHEDULING_TRIAL_NS;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
        if (!event_serves_cpu(event, sched_getcpu()) || read(fd, &count, sizeof count) < 0 ||
            count.running)
            return true;
    return false;
}

bool group_gets_scheduled(const struct counter_set *leader, size_t size)
{
    size_t hardware = 0;
    for (const struct counter_set *set = leader; set < leader + size; set++)
        hardware += set->counters.count && set->attr.type != PERF_TYPE_SOFTWARE &&
                    set->attr.type != PERF_TYPE_TRACEPOINT && !set->event->uncore;
    if (hardware < 2)
        return true;

    AUTO_VEC int_vec fds = {0};
    bool whole = true;
    for (const struct counter_set *set = leader; whole && set < leader + size; set++) {
        if (!set->counters.count)
            continue;
        struct perf_event_attr attr = set->event->attr;
        attr.exclude_kernel = set->attr.exclude_kernel;
        attr.exclude_hv = set->attr.exclude_hv;
        attr.exclude_guest = set->attr.exclude_guest;
        attr.precise_ip = 0;
        attr.disabled = !fds.count;
        attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
        int fd = event_open_adapted(set->event, &attr, fds.count ? fds.items[0] : -1);
        whole = fd >= 0;
        if (whole)
            VEC_PUSH(&fds, fd);
    }
    bool scheduled = !whole || !fds.count || runs_in_trial(fds.items[0], leader->event);
    VEC_FOREACH (fd, &fds)
        close(*fd);
    return scheduled;
}

#include "capture/bpf/outside_wakeups.h"

#include "base/text.h"
#include "capture/bpf/outside_wakeups_abi.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

static _Alignas(8) const unsigned char image[] = {
#include "capture/outside_wakeups_image.h"
};

static bool has_field_at(const struct tracepoint_format *format, const char *name, size_t offset)
{
    const struct tracepoint_field *field = format ? tracepoint_field_find(format, name) : NULL;
    return field && field->offset == offset && !field->is_dynamic;
}

static struct error *load(struct ebpf_object *object, const struct counters *counters,
                          const struct recording_event *event)
{
    const struct tracepoint_format *format = event->format;
    if (!has_field_at(format, "comm", offsetof(struct waking_hit, comm)) ||
        !has_field_at(format, "pid", offsetof(struct waking_hit, pid)) ||
        !has_field_at(format, "prio", offsetof(struct waking_hit, prio)))
        return error_new("the fields of %s are not where earlier kernels have them", event->name);
    TRY(ebpf_object_init(object, image, sizeof image));
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
        return error_new("this kernel has no BTF");
    ebpf_object_resize(object, "outputs", (uint32_t)VEC_LAST(&counters->target->online_cpus) + 1);
    TRY(ebpf_object_load(object, "5.10"));
    struct wakeup_settings settings = {
        .target_tag = VEC_LAST(&counters->sets).attr.config1,
        .tracepoint_id = (uint32_t)format->id,
        .cpu_is_second = has_field_at(format, "target_cpu", offsetof(struct waking_hit, rest[1]))};
    return ebpf_object_set(object, "settings", &(uint32_t){0}, &settings);
}

static bool takes_them(const struct counter_set *set)
{
    return set->counters.count && !set->event->filter &&
           !(set->attr.sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_READ)) &&
           text_equals_nullable(set->event->tracepoint, "sched:sched_waking");
}

struct error *outside_wakeups_attach(struct ebpf_object *object, struct counters *counters,
                                     struct recording *recording)
{
    struct counter_set *waking = NULL;
    VEC_FOREACH (set, &counters->sets)
        waking = takes_them(set) ? set : waking;
    if (!waking || counters->target->kind == TARGET_CPUS)
        return NULL;
    struct recording_event *event =
        recording->events.items[recording_event_by_id(recording, waking->first_id)->index];
    TRY(load(object, counters, event));
    VEC_FOREACH (cpu, &counters->target->online_cpus) {
        TRY(counters_add_bpf_output(counters, waking, *cpu));
        int fd = VEC_LAST(&waking->counters).fd;
        uint64_t id;
        if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
            return error_errno(errno, "cannot identify '%s'", waking->name);
        recording_add_id(recording, event, id);
        TRY(ebpf_object_set(object, "outputs", cpu, &fd));
    }
    return ebpf_object_attach(object, "on_waking");
}

/* Writes a hit of sched:sched_waking when a task outside the target wakes one inside. A program on
 * the tracepoint's own event could choose those hits too, but would hide the others from every tool
 * on the machine. */
#include "outside_wakeups_abi.h"
#include "target_tag.h"

/* The kernel lets only programs under a GPL-compatible licence read memory. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct task_struct___woken {
    int pid, prio;
    char comm[16];
    struct {
        __u32 cpu;
    } thread_info;
} __attribute__((preserve_access_index));

struct task_struct___before_5_16 {
    unsigned cpu;
} __attribute__((preserve_access_index));

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct wakeup_settings);
} settings SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} outputs SEC(".maps");

static __always_inline int cpu_of(struct task_struct___woken *task)
{
    if (bpf_core_field_exists(struct task_struct___before_5_16, cpu))
        return BPF_CORE_READ((struct task_struct___before_5_16 *)task, cpu);
    return BPF_CORE_READ(task, thread_info.cpu);
}

SEC("raw_tp/sched_waking")
int on_waking(__u64 *arguments)
{
    __u32 zero = 0;
    const struct wakeup_settings *wanted = bpf_map_lookup_elem(&settings, &zero);
    struct task_struct___woken *task = (void *)arguments[0];
    if (!wanted || !task_has_tagged_event((void *)task, wanted->target_tag) ||
        task_has_tagged_event((void *)bpf_get_current_task(), wanted->target_tag))
        return 0;
    int cpu = cpu_of(task);
    struct waking_hit hit = {.type = wanted->tracepoint_id,
                             .current = (__s32)bpf_get_current_pid_tgid(),
                             .pid = BPF_CORE_READ(task, pid),
                             .prio = BPF_CORE_READ(task, prio),
                             .rest = {wanted->cpu_is_second ? 1 : cpu, cpu}};
    bpf_core_read(hit.comm, sizeof hit.comm, &task->comm);
    bpf_perf_event_output(arguments, &outputs, BPF_F_CURRENT_CPU, &hit, sizeof hit);
    return 0;
}

/* What outside_wakeups.bpf.c and its loader agree on. */
#pragma once

#include <linux/types.h>

/* The raw data of sched:sched_waking. */
struct waking_hit {
    __u16 type;
    __u8 flags, preempt_count;
    __s32 current;
    char comm[16];
    __s32 pid, prio;
    __s32 rest[3]; /* target_cpu, which older kernels have after a field that is always 1 */
};

/* The one element of the `settings` map. */
struct wakeup_settings {
    __u64 target_tag; /* see target_tag.h */
    __u32 tracepoint_id;
    __u32 cpu_is_second;
};

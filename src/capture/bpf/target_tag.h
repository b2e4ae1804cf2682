/* For eBPF programs: the target's threads are those that have inherited our event for mappings and
 * tasks, whose config1 is a random tag. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "stack_copy_kernel.h"

enum {
    MOST_EVENTS = 4096
};

struct tag_search {
    struct list_head *head, *at;
    __u64 tag;
    bool found;
};

static long check_next_event(__u32 index, void *context)
{
    struct tag_search *search = context;
    struct list_head *at = search->at;
    at = BPF_CORE_READ(at, next);
    search->at = at;
    if (!at || at == search->head)
        return 1;
    struct perf_event *event = (void *)at - bpf_core_field_offset(struct perf_event, event_entry);
    search->found = BPF_CORE_READ(event, attr.config1) == search->tag;
    return search->found;
}

static __always_inline bool has_tagged_event(__u64 tag)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct perf_event_context *events;
    if (bpf_core_field_exists(task->perf_event_ctxp))
        events = BPF_CORE_READ(task, perf_event_ctxp);
    else /* the software context */
        events = BPF_CORE_READ((struct task_struct___before_6_2 *)task, perf_event_ctxp[1]);
    if (!events)
        return false;
    struct tag_search search = {.head = &events->event_list, .at = &events->event_list, .tag = tag};
    bpf_loop(MOST_EVENTS, check_next_event, &search, 0);
    return search.found;
}

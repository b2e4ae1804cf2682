/* For eBPF programs: the target's threads are those that have inherited our event for mappings and
 * tasks, whose config1 is a random tag. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "stack_copy_kernel.h"

enum {
    MOST_EVENTS = 4096,
    FIRST_EVENTS = 256
};

struct tag_search {
    struct list_head *head, *at;
    __u64 tag;
    bool found;
};

static __always_inline long check_next_event(__u32 index, void *context)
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

/* Its `head` is NULL if the task has no events. */
static __always_inline struct tag_search begin_tag_search(struct task_struct *task, __u64 tag)
{
    struct perf_event_context *events;
    if (bpf_core_field_exists(task->perf_event_ctxp))
        events = BPF_CORE_READ(task, perf_event_ctxp);
    else /* the software context */
        events = BPF_CORE_READ((struct task_struct___before_6_2 *)task, perf_event_ctxp[1]);
    struct list_head *head = events ? &events->event_list : 0;
    return (struct tag_search){.head = head, .at = head, .tag = tag};
}

static __always_inline bool has_tagged_event(__u64 tag)
{
    struct tag_search search = begin_tag_search((void *)bpf_get_current_task(), tag);
    if (search.head)
        bpf_loop(MOST_EVENTS, check_next_event, &search, 0);
    return search.found;
}

/* For kernels without bpf_loop(). The tagged event is opened last, so it is among the first in the
 * list unless another tool has added many since. */
static __always_inline bool task_has_tagged_event(struct task_struct *task, __u64 tag)
{
    struct tag_search search = begin_tag_search(task, tag);
    for (__u32 i = 0; search.head && i < FIRST_EVENTS && !check_next_event(i, &search); i++)
        continue;
    return search.found;
}

/* Runs in the kernel when a whole CPU's counter overflows, and lets the sample be written only if
 * the thread is the target's. */
#include "target_filter_abi.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* The kernel lets only programs under a GPL-compatible licence read memory. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* The fields that we use. libbpf drops what follows three underscores from a name. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct list_head___filter {
    struct list_head___filter *next;
};
struct perf_event_attr {
    __u64 config1;
};
struct perf_event___filter {
    struct list_head___filter event_entry;
    struct perf_event_attr attr;
};
struct perf_event_context___filter {
    struct list_head___filter event_list;
};
struct task_struct___filter {
    struct perf_event_context___filter *perf_event_ctxp;
};
struct task_struct___two_contexts {
    struct perf_event_context___filter *perf_event_ctxp[2];
};
#pragma clang attribute pop

enum {
    MOST_EVENTS = 4096
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct filter_settings);
} settings SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} copier SEC(".maps");

struct tag_search {
    struct list_head___filter *head, *at;
    __u64 tag;
    bool found;
};

static long check_next_event(__u32 index, void *context)
{
    struct tag_search *search = context;
    struct list_head___filter *at = search->at;
    at = BPF_CORE_READ(at, next);
    search->at = at;
    if (!at || at == search->head)
        return 1;
    struct perf_event___filter *event =
        (void *)at - bpf_core_field_offset(struct perf_event___filter, event_entry);
    search->found = BPF_CORE_READ(event, attr.config1) == search->tag;
    return search->found;
}

static __always_inline bool has_tagged_event(void)
{
    __u32 zero = 0;
    const struct filter_settings *wanted = bpf_map_lookup_elem(&settings, &zero);
    struct task_struct___filter *task = (void *)bpf_get_current_task();
    struct perf_event_context___filter *events;
    if (bpf_core_field_exists(task->perf_event_ctxp))
        events = BPF_CORE_READ(task, perf_event_ctxp);
    else /* the software context */
        events = BPF_CORE_READ((struct task_struct___two_contexts *)task, perf_event_ctxp[1]);
    if (!wanted || !events)
        return false;
    struct tag_search search = {
        .head = &events->event_list, .at = &events->event_list, .tag = wanted->tag};
    bpf_loop(MOST_EVENTS, check_next_event, &search, 0);
    return search.found;
}

SEC("perf_event")
int keep_target(void *context)
{
    return has_tagged_event();
}

SEC("perf_event")
int keep_target_and_copy(void *context)
{
    if (!has_tagged_event())
        return 0;
    bpf_tail_call(context, &copier, 0);
    return 1;
}

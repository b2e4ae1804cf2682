/* Runs in the kernel when a whole CPU's counter overflows, and lets the sample be written only if
 * the thread is the target's. */
#include "target_filter_abi.h"
#include "target_tag.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* The kernel lets only programs under a GPL-compatible licence read memory. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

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

static __always_inline bool is_target(void)
{
    __u32 zero = 0;
    const struct filter_settings *wanted = bpf_map_lookup_elem(&settings, &zero);
    return wanted && has_tagged_event(wanted->tag);
}

SEC("perf_event")
int keep_target(void *context)
{
    return is_target();
}

SEC("perf_event")
int keep_target_and_copy(void *context)
{
    if (!is_target())
        return 0;
    bpf_tail_call(context, &copier, 0);
    return 1;
}

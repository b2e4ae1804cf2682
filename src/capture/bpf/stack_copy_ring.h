/* For eBPF programs: each CPU's ring of struct copy_piece. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __type(key, __u32);
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_RINGBUF);
            __uint(max_entries, 1 << 16);
        });
} rings SEC(".maps");

/* The last part is for empty copies, so that no sample is matched with an older one. */
static __always_inline bool ring_is_full(__u64 ring_size, __u64 used)
{
    return used > ring_size - ring_size / 16;
}

/* Waking the reader costs an interrupt, so that waits until a sixteenth of the ring is full. */
static __always_inline __u64 ring_wakeup(__u64 ring_size, __u64 used, __u64 size)
{
    __u64 step = ring_size / 16;
    return used / step != (used + size + BPF_RINGBUF_HDR_SZ) / step ? BPF_RB_FORCE_WAKEUP
                                                                    : BPF_RB_NO_WAKEUP;
}

/* How stack_copy.bpf.c reads user memory, from any context.
 *
 * With CONFIG_HARDENED_USERCOPY, Linux 5.19 to 6.3 takes vmalloc's lock to check a destination that
 * lies in vmalloc's range, as rings, large maps and the interrupt stack do. If the interrupted code
 * holds that lock, the machine hangs. Backports of the check and of its fix follow no version, so
 * before 6.4 the bytes go by way of a buffer from kmalloc, which is checked without a lock. */
#pragma once

#include "stack_copy_abi.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

/* A constant to the verifier, which drops the other way. */
const volatile __u32 has_bounce_buffers SEC(".rodata.bounce") = 1;

/* By CPU. The kernel runs one program at a time on each, except for those of user probes. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __type(key, __u32);
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_ARRAY);
            __uint(max_entries, 1);
            __uint(key_size, sizeof(__u32));
            __uint(value_size, COPY_BOUNCE_SIZE);
        });
} bounce_buffers SEC(".maps");

static __always_inline bool bounce(void *to, __u64 size, __u64 from, void *buffer)
{
    return bpf_probe_read_user(buffer, size, (const void *)from) == 0 &&
           bpf_probe_read_kernel(to, size, buffer) == 0;
}

/* Up to a page. A user probe's program holds no lock, so it reads directly. */
static __always_inline bool read_user(void *to, __u64 size, __u64 from, bool in_uprobe)
{
    if (!has_bounce_buffers || in_uprobe)
        return bpf_probe_read_user(to, size, (const void *)from) == 0;
    __u32 key = bpf_get_smp_processor_id();
    void *map = bpf_map_lookup_elem(&bounce_buffers, &key);
    key = 0;
    void *buffer = map ? bpf_map_lookup_elem(map, &key) : 0;
    if (!buffer)
        return false;
    if (size <= COPY_BOUNCE_SIZE)
        return bounce(to, size, from, buffer);
    __u64 rest = size - COPY_BOUNCE_SIZE;
    barrier_var(rest);
    return rest <= COPY_BOUNCE_SIZE && bounce(to, COPY_BOUNCE_SIZE, from, buffer) &&
           bounce(to + COPY_BOUNCE_SIZE, rest, from + COPY_BOUNCE_SIZE, buffer);
}

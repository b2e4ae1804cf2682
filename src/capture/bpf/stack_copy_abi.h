/* What the eBPF program in stack_copy.bpf.c and its loader agree on. */
#pragma once

#include <linux/types.h>

enum {
    COPY_PAGE = 4096
};

/* The one element of the `settings` map. */
struct copy_settings {
    __u32 limit; /* bytes from the stack pointer on */
    __u32 guess; /* the same, for a stack whose top is not known */
    __u32 ring_size;
    __u32 loader_tgid; /* as the kernel numbers it */
};

/* By CPU, in the `cpus` map. The addresses are the kernel's. */
struct copy_cpu {
    __u64 sample_ring; /* a struct perf_buffer; 0 if this CPU is not sampled */
    __u64 witness;     /* a struct perf_event that is active exactly while the target runs, or 0 */
    __u64 all_tasks;
};

/* A record in a CPU's ring: a part of one page. A copy's pieces follow each other. */
struct copy_piece {
    __u64 position; /* the head of the CPU's sample ring: the sample lies there or later */
    __u64 sp;
    __u64 address;
    __u16 size;   /* 0 if the page could not be read */
    __u8 first;   /* begins a copy */
    __u8 guessed; /* the copy ends at `guess` */
    __u32 padding;
    __u8 bytes[];
};

/* The arguments of the `register_event` program. */
enum copy_role {
    COPY_ROLE_RING,
    COPY_ROLE_RING_OF_ALL_TASKS,
    COPY_ROLE_WITNESS,
};

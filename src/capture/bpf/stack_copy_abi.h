/* What the eBPF program in stack_copy.bpf.c and its loader agree on. */
#pragma once

#include <linux/types.h>

enum {
    COPY_PAGE = 4096,
    COPY_RED_ZONE = 128,
    COPY_BOUNCE_SIZE = COPY_PAGE / 2, /* with its map's header, kmalloc needs just one page */
    COPY_LINKS = 16
};

#define COPY_PROBE_NOTES 0x4000000000000000ULL /* STACK_PROBE_NOTES */
#define COPY_REGISTERS 0x2000000000000000ULL   /* the address of a piece that is a struct pt_regs */

/* The one element of the `settings` map. */
struct copy_settings {
    __u32 limit; /* bytes from the stack pointer on */
    __u32 ring_size;
    __u64 with_registers; /* each copy ends with those of the interrupt */
    __u64 target_tag;     /* see target_tag.h */
    struct copy_hints {   /* a struct stack_hints */
        __u32 guess, link_count;
        struct {
            __u64 from, to;
        } links[COPY_LINKS];
    } hints;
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
    __u8 at_top;  /* it is the last of the sampled stack, and none was left out for lack of room */
    __u8 padding[3];
    __u8 bytes[];
};

/* The arguments of the `register_event` program. */
enum copy_role {
    COPY_ROLE_RING,
    COPY_ROLE_RING_OF_ALL_TASKS,
    COPY_ROLE_WITNESS,
};

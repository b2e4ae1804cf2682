/* What hit_copy.bpf.c and hit_copier.c share. */
#pragma once

#include <linux/types.h>

enum {
    HIT_MOST_VALUES = 8,
    HIT_MOST_LOADS = 3,
    HIT_MOST_TARGETS = 4096,
    HIT_RING_WORDS = 1 << 18,
    HIT_CONTROL_SIZE = 4096,
    HIT_HEAD_WORDS = 5, /* a struct sample_head */
};

/* A register, and then a chain of loads from the program's memory. */
struct hit_value {
    __u32 word; /* of struct pt_regs */
    __u16 load_count;
    __u16 last_size; /* in bytes; the loads before the last are of pointers */
    __s64 offsets[HIT_MOST_LOADS];
};

/* What to copy for one event. Its index is the cookie of the program's attachment. */
struct hit_recipe {
    __u64 id;
    __u64 namespace_device, namespace_inode; /* 0 in the first pid namespace */
    __u64 is_return;
    __u64 value_count;
    struct hit_value values[HIT_MOST_VALUES];
};

/* One CPU's. Its head and its tail lie where a struct perf_event_mmap_page has them. A record is a
 * struct sample_head and then a word for each value. */
struct hit_ring {
    __u64 busy; /* a task is writing, or was preempted at that */
    __u8 before[1024 - 8];
    __u64 head, tail; /* in bytes */
    __u8 after[HIT_CONTROL_SIZE - 1024 - 16];
    __u64 words[HIT_RING_WORDS];
};

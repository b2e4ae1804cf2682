/* The part of stack_copy.bpf.c that adds a thread's Python frames to the copy of its stack. */
#pragma once

#include "stack_copy_kernel.h"
#include "stack_copy_ring.h"
#include "user_memory.h"

#include <bpf/bpf_core_read.h>
#include <linux/futex.h>

struct python_kernel_port {
    __u64 position, sp;
    __u32 ring_size, tid;
    __u32 users;
    __u8 guessed, in_uprobe;
};

#define PYTHON_PORT struct python_kernel_port
#define PYTHON_STEP __noinline int
#include "python_walk.h"

/* Words of struct pt_regs. */
#ifdef FOR_aarch64
enum {
    SYSCALL_WORD = 35,
    FIRST_ARGUMENT_WORD = 34,
    SECOND_ARGUMENT_WORD = 1,
    FUTEX_SYSCALL = 98
};
#else
enum {
    SYSCALL_WORD = 15,
    FIRST_ARGUMENT_WORD = 14,
    SECOND_ARGUMENT_WORD = 13,
    FUTEX_SYSCALL = 202
};
#endif

enum {
    PYTHON_MEMOS = 4096
};

/* Nothing is removed, since a process's forks may outlive it. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, PYTHON_MOST_PROCESSES);
    __type(key, struct python_process_key);
    __type(value, struct python_process);
} python_processes SEC(".maps");

/* Two for each CPU. The second is for user probes, whose program others can interrupt. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, __u32);
    __type(value, struct python_walk);
} python_walks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PYTHON_MEMOS);
    __type(key, __u32);
    __type(value, __u64);
} python_memos SEC(".maps");

PYTHON_INLINE bool python_port_read(struct python_walk *walk, void *to, __u64 size, __u64 from)
{
    return read_user(to, size, from, walk->port.in_uprobe);
}

PYTHON_INLINE bool python_port_send(struct python_walk *walk)
{
    _Static_assert(sizeof walk->room_for_port == sizeof(struct copy_piece), "it heads the bytes");
    __u32 cpu = bpf_get_smp_processor_id();
    void *ring = bpf_map_lookup_elem(&rings, &cpu);
    if (!ring)
        return false;
    __u64 used = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
    __u64 size = walk->used & (sizeof walk->bytes - 1);
    struct copy_piece *piece = (void *)walk->room_for_port;
    *piece = (struct copy_piece){.position = walk->port.position,
                                 .sp = walk->port.sp,
                                 .address = PYTHON_COPY_ADDRESS + walk->sent,
                                 .size = size,
                                 .guessed = walk->port.guessed};
    size += sizeof *piece;
    return !ring_is_full(walk->port.ring_size, used) &&
           bpf_ringbuf_output(ring, piece, size, ring_wakeup(walk->port.ring_size, used, size)) ==
               0;
}

PYTHON_INLINE __u64 *python_port_memo(struct python_walk *walk)
{
    __u32 key = (walk->port.tid + (walk->interpreter >> 12)) % PYTHON_MEMOS;
    return bpf_map_lookup_elem(&python_memos, &key);
}

static long python_next(__u32 index, void *context)
{
    if (python_step(*(struct python_walk **)context))
        return 1;
    return 0;
}

PYTHON_INLINE void python_port_repeat(struct python_walk *walk)
{
    bpf_loop(PYTHON_MOST_STEPS, python_next, &walk, 0);
}

static __always_inline __u64 user_register(struct task_struct *task, __u64 word)
{
    __u64 value = 0;
    bpf_probe_read_kernel(&value, sizeof value, (const __u64 *)bpf_task_pt_regs(task) + word);
    return value;
}

static __always_inline __u64 awaited_futex(struct task_struct *task)
{
    if ((__u32)user_register(task, SYSCALL_WORD) != FUTEX_SYSCALL)
        return 0;
    __u32 operation = user_register(task, SECOND_ARGUMENT_WORD) & FUTEX_CMD_MASK;
    return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET
               ? user_register(task, FIRST_ARGUMENT_WORD)
               : 0;
}

/* The first three are for the pieces. */
__noinline int copy_python(__u64 position, __u64 sp, __u32 guessed, __u32 ring_size,
                           __u32 in_uprobe)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct python_process_key key = {task->mm->start_stack, task->mm->end_code};
    const struct python_process *process = bpf_map_lookup_elem(&python_processes, &key);
    __u32 index = 2 * bpf_get_smp_processor_id() + (in_uprobe & 1);
    struct python_walk *walk = process ? bpf_map_lookup_elem(&python_walks, &index) : 0;
    if (!walk)
        return 0;
    /* One user probe's program may be preempted by another's. */
    __sync_fetch_and_add(&walk->port.users, 1);
    if (*(volatile __u32 *)&walk->port.users == 1) {
        walk->port.position = position;
        walk->port.sp = sp;
        walk->port.ring_size = ring_size;
        walk->port.tid = BPF_CORE_READ(task, pid);
        walk->port.guessed = guessed;
        walk->port.in_uprobe = in_uprobe;
        walk->process = *process;
        /* On arm64 this is 0 in a program that has never left its CPU. */
        walk->thread_pointer = BPF_CORE_READ(task, THREAD_POINTER);
        walk->futex = awaited_futex(task);
        python_copy(walk);
    }
    __sync_fetch_and_add(&walk->port.users, -1);
    return 0;
}

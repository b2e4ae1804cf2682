/* The eBPF programs behind syscall_strings.h, and what they share with us. */
#pragma once

#include "capture/bpf/assembler.h"
#include "trace/syscall_table.h"

#include <limits.h>

/* What the ring holds. A record ends after the text's zero byte. */
struct copied_string {
    uint64_t time; /* of the call's entry */
    uint32_t kernel_tid;
    uint16_t argument;
    uint16_t late; /* read at the exit, because its page was not in memory on entry */
    char text[];
};

/* The strings of a call that are still to be read. */
struct unread_strings {
    uint64_t time;
    uint64_t pointers[SYSCALL_MOST_ARGUMENTS];
};

enum syscall_map {
    MAP_MASKS,       /* array: number of the call -> its string arguments */
    MAP_ROOTS,       /* hash: pid of a process that is traced from the start */
    MAP_DESCENDANTS, /* hash: address of a task that a traced one made */
    MAP_UNREAD,      /* hash: kernel_tid -> struct unread_strings */
    MAP_SCRATCH,     /* per-CPU array: room for a record, for entries and for exits */
    MAP_RING,
    SYSCALL_MAP_COUNT
};

struct syscall_program_setup {
    int maps[SYSCALL_MAP_COUNT];
    bool all_tasks;
    uint64_t namespace_device, namespace_inode; /* of our pid namespace; 0 in the first one */
};

/* For the raw tracepoints sys_enter, sys_exit and sched_process_fork. */
void write_entry_program(struct bpf_code *code, const struct syscall_program_setup *setup);
void write_exit_program(struct bpf_code *code, const struct syscall_program_setup *setup);
void write_fork_program(struct bpf_code *code, const struct syscall_program_setup *setup);

/* Turns the samples of raw_syscalls:sys_enter and sys_exit into one hit for each system call. Two
 * events serve all calls: the kernel takes tens of milliseconds to close each tracepoint. */
#pragma once

#include "capture/ring/lost_intervals.h"
#include "query/query.h"
#include "query/syscall/string_queue.h"

/* Zero it, then set the first three and the table's filter. */
struct open_syscalls {
    const struct syscall_set *wanted;
    struct lost_intervals *losses;
    struct query *query; /* takes the hits */
    struct syscall_table table;
    struct string_queue strings; /* a string that is not in it is shown as its address */
    bool wants_arguments;        /* if not, they are absent */
    bool wants_paths;            /* of descriptors */
    struct map by_thread;        /* by the kernel's tid */
    struct value values[SYSCALL_MOST_ARGUMENTS + 2];
    const char *descriptor_paths[SYSCALL_MOST_ARGUMENTS];
    struct out path;
};

void open_syscalls_deinit(struct open_syscalls *syscalls);

/* `at` has the time, task, CPU and places of the sample. */
void open_syscalls_enter(struct open_syscalls *syscalls, const struct sample *sample,
                         const struct hit *at, bool is_32_bit);
void open_syscalls_exit(struct open_syscalls *syscalls, const struct sample *sample,
                        const struct hit *at, bool is_32_bit);
/* The kernel's own copy of the path of an execve() under way. Ours is missing if its page was not
 * in memory, as is usual after a fork, and by the call's exit that page is gone. */
void open_syscalls_note_exec(struct open_syscalls *syscalls, const struct sample *sample,
                             const char *path);
/* After system_forget(), carries the calls under way into the new generation. */
void open_syscalls_adopt(struct open_syscalls *syscalls, struct recorded_system *system);
/* Lets go of the threads that are in no call, and of their strings from before `time`. */
void open_syscalls_expire(struct open_syscalls *syscalls, uint64_t time);
/* Gives the calls that have not returned, without a result. */
void open_syscalls_flush(struct open_syscalls *syscalls);

/* Turns the samples of raw_syscalls:sys_enter and sys_exit into one hit for each system call. Two
 * events serve all calls: the kernel takes tens of milliseconds to close each tracepoint. */
#pragma once

#include "capture/live.h"
#include "trace/syscall_table.h"

struct syscall_options {
    const struct syscall_set *wanted;
    const struct predicate *filter;
    struct live_capture *live; /* to ask what was lost */
    struct hit_sink sink;
};

/* Appends the types of the wanted calls, which last as long as the result. */
ALLOCATOR struct syscalls *syscalls_create(const struct syscall_options *options,
                                           hit_type_vec *types);
void syscalls_destroy(struct syscalls *syscalls);

/* Starts to copy the strings of the tasks that `set` is open on. Without that, or if it fails,
 * they are addresses. */
MUST_USE struct error *syscalls_copy_strings(struct syscalls *syscalls,
                                             const struct counter_set *set);

/* `at` has the time, task, CPU and places of the sample. */
void syscalls_enter(struct syscalls *syscalls, const struct sample *sample, const struct hit *at);
void syscalls_exit(struct syscalls *syscalls, const struct sample *sample, const struct hit *at);
/* The kernel's own copy of the path of an execve() under way. Ours is missing if its page was not
 * in memory, as is usual after a fork, and by the call's exit that page is gone. */
void syscalls_note_exec(struct syscalls *syscalls, const struct sample *sample, const char *path);
/* Call it between batches. */
void syscalls_expire(struct syscalls *syscalls);
/* Gives the calls that have not returned, without a result. */
void syscalls_flush(struct syscalls *syscalls);

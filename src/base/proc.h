/* The formats of a task's files in /proc, as proc(5) gives them. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

struct proc_stat {
    char name[64];
    char state; /* R is runnable; Z and X have ended */
    pid_t parent;
    uint64_t stack_start,
        code_end;         /* the second is 0 until exec is done, and 1 if hidden from us */
    uint64_t start_ticks; /* since the boot */
    uint64_t system_ticks, children_user_ticks, children_system_ticks; /* of reaped children */
};

/* False if there is no such thread. With a `tid` of 0, it is about the whole process. */
MUST_USE bool proc_stat_read(pid_t pid, pid_t tid, struct proc_stat *result);

struct proc_schedstat {
    uint64_t running_ns, queued_ns, turns; /* on a CPU, waiting for one, and how often it got one */
};

/* False if there is no such thread, or the kernel lacks CONFIG_SCHED_INFO. */
MUST_USE bool proc_schedstat_read(pid_t pid, pid_t tid, struct proc_schedstat *result);

/* The id under which /proc shows a process's memory and root: its own, or another thread's once
 * the main thread has exited. */
pid_t proc_live_thread(pid_t pid);

/* The first and the last number on the line of a status file that `label`, such as "\nUid:",
 * begins. `status` may be NULL. */
long proc_status_first(const char *status, const char *label, long otherwise);
long proc_status_last(const char *status, const char *label, long otherwise);

struct proc_mapping {
    uint64_t start, end, offset, inode;
    uint32_t major, minor;
    uint32_t prot, flags; /* as for mmap() */
    const char *path;     /* empty for anonymous memory */
};

/* Parses the line of a maps file at `*text`, cuts it out in place and steps to the next. Lines of
 * another shape are skipped. False once `*text` is NULL. */
MUST_USE bool proc_mapping_next(char **text, struct proc_mapping *mapping);

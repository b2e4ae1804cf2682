/* When an exec changes a process's privileges, by a setuid or setgid bit or by file capabilities,
 * the kernel takes all events from it and reports it as having exited. That shows as an exit after
 * an exec with no mapping between them. Whoever may observe the new program attaches to it again.
 */
#pragma once

#include "base/map.h"
#include "capture/counters.h"
#include "capture/ring/ring_record.h"

struct privileged_execs {
    /* The owner sets these. */
    struct counters *counters;
    clockid_t clock;

    struct map attached_at; /* by pid: it had all its counters then, whatever came before */
    struct map unmapped;    /* by pid: it has begun an exec, and mapped nothing yet */
    VEC(struct task_record) detached;
    int_vec unfollowed; /* pids, which may still run */
    uint64_t refusals;
};

void privileged_execs_deinit(struct privileged_execs *execs);

/* Takes every record that is not a sample. True for a false exit, which it keeps. */
bool privileged_execs_claim(struct privileged_execs *execs, const void *record);
/* Attaches to those processes. Appends their mappings, or their exits if it cannot. */
void privileged_execs_follow(struct privileged_execs *execs, uint64_t time, struct out *records);
void privileged_execs_forget_ended(struct privileged_execs *execs);

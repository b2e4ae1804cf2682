/* The CPU time that the scheduler has charged to a target, which owes nothing to perf events.
 * Where it cannot be known it errs low, so it never shows a gap that is not there. */
#pragma once

#include "base/map.h"
#include "capture/counters.h"
#include "capture/workload.h"

/* Nanoseconds from some start. */
struct charged_time {
    uint64_t total;
    uint64_t system;    /* of the total; an estimate from the scheduler's ticks */
    uint64_t elsewhere; /* of the total of whole CPUs: on those that have no events */
};

struct clocked_task {
    struct target_thread id;
    bool counts_children; /* all that it will ever reap are the target's */
    pid_t parent;
    uint64_t start_ticks;
    struct charged_time last;
};

struct target_clock {
    const struct target *target;
    const struct workload *workload;
    int cgroup_fd;                  /* or -1 */
    bool by_thread;                 /* new threads and children are not followed */
    VEC(struct clocked_task) tasks; /* parents before their children */
    size_t root_count;              /* the first tasks, which were there at the start */
    struct map index_by_pid;        /* plus one */
    struct charged_time departed;   /* of tasks that are gone, and that no other accounts for */
};

/* For what `set` samples. False if the kernel keeps no account of just that. */
bool target_clock_init(struct target_clock *clock, const struct target *target,
                       const struct counter_set *set, const struct workload *workload);
void target_clock_deinit(struct target_clock *clock);

/* For each process that the target starts. */
void target_clock_add_child(struct target_clock *clock, pid_t pid);
struct charged_time target_clock_read(struct target_clock *clock);

/* What all CPUs have spent on tasks, and what a hypervisor has kept from them. */
struct machine_time {
    uint64_t busy, stolen;
    size_t cpu_count;
    bool has_new_cpu; /* one is online that was not when the events were opened */
};

struct machine_time machine_time_read(const struct target *target);

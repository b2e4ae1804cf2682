/* Makes a thread's samples of the clock add up to its time on a CPU, which its switches tell.
 *
 * A sample stands for the time since the thread's previous one, and the last also for what follows
 * it. A thread that runs for less than one period in all keeps a whole sample or none, since the
 * few such threads that are struck are all that is known of the others' code. */
#pragma once

#include "perfdata/gap_mark.h"
#include "query/switch_tracker.h"
#include "record/callchains.h"

/* Running time that no sample of the kernel's stands for. */
struct unsampled_time {
    uint64_t time, duration;
    uint64_t ip; /* a mark, or that of the thread's last sample */
    uint16_t misc;
    struct callchain chain;
};

/* The owner fills in the first three, and zeroes the rest. */
struct running_time {
    const struct perf_event_attr *clock;
    void (*on_unsampled)(void *context, const struct tracked_thread *thread,
                         const struct unsampled_time *unsampled);
    void *context;
    struct map threads;
    int64_t brief_threads; /* their time, less their samples' */
    enum gap_cause outage; /* why samples last stayed out */
};

void running_time_deinit(struct running_time *running);

/* A turn on a CPU, or a part of one. */
void running_time_add(struct running_time *running, int32_t tid, uint64_t duration);
/* Takes a sample of the clock, and returns what it weighs. */
uint64_t running_time_weigh(struct running_time *running, const struct tracked_thread *thread,
                            const struct sample *sample, struct callchain chain);
void running_time_observe(struct running_time *running, const struct sideband *record);
/* Tells of the thread's time in a kernel that the clock may not sample. */
void running_time_settle(struct running_time *running, const struct tracked_thread *thread,
                         uint64_t time);
void running_time_take_exit(struct running_time *running, const struct tracked_thread *thread,
                            uint64_t time);
void running_time_keep_functions(const struct running_time *running, struct function_table *table);

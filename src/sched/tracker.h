/* Follows each thread on and off the CPUs through a recording of the scheduler, in one pass and in
 * time order, and tells an observer what happens. It keeps nothing of an event but its effect on a
 * thread and a CPU. */
#pragma once

#include "profile/pipeline.h"
#include "sched/events.h"
#include "sched/threads.h"

/* A thread gets a CPU, and its `turn` has begun. */
struct sched_arrival {
    const struct sched_thread *thread;
    const struct sched_thread *previous; /* NULL if it was not recorded */
    int32_t cpu;
    bool is_first; /* nothing had been seen of the thread */
};

/* A thread leaves its CPU, and its `turn` and `state` say how. */
struct sched_departure {
    const struct sched_thread *thread;
    const struct sched_thread *next;  /* NULL if it was not recorded */
    const char *next_comm;            /* as the kernel had it; may be NULL likewise */
    struct sample_resolver *resolver; /* has the switch selected; NULL if there is no stack */
    uint64_t time;
    int32_t cpu;
};

/* `by` wakes `thread`, or moves it. */
struct sched_action {
    const struct sched_thread *by, *thread;
    uint64_t time;
    int32_t cpu;
    int32_t from, to; /* the CPUs of a move */
};

/* Any function may be NULL. */
struct sched_observer {
    void *context;
    struct out *out; /* what it prints to as it goes, or NULL; the run ends if that fails */
    bool wants_stacks, wants_next_comm;
    void (*arrival)(void *context, const struct sched_arrival *arrival);
    void (*departure)(void *context, const struct sched_departure *departure);
    void (*wakeup)(void *context, const struct sched_action *wakeup);
    void (*migration)(void *context, const struct sched_action *migration);
    /* By the kernel's own account if that was recorded, and else at the end of each turn. */
    void (*runtime)(void *context, const struct sched_thread *thread, int32_t cpu, uint64_t ns);
    void (*loss)(void *context, uint64_t time, int32_t cpu, uint64_t count);
};

struct sched_cpu {
    struct sched_thread *idle;
    struct sched_thread *current; /* NULL if unknown */
};

struct sched_tracker {
    struct sched_events events;
    struct sched_threads threads;
    VEC(struct sched_cpu) cpus;
    uint64_t switches;
    uint64_t gaps; /* switches from a thread whose arrival is missing */

    struct pipeline *pipeline;
    struct sched_observer observer;
    uint64_t last_loss;
    int32_t impossible_cpu;
};

/* Fails if the pipeline's recording is not one of the scheduler. */
MUST_USE struct error *sched_tracker_init(struct sched_tracker *tracker, struct pipeline *pipeline);
void sched_tracker_deinit(struct sched_tracker *tracker);

MUST_USE struct error *sched_tracker_run(struct sched_tracker *tracker,
                                         const struct sched_observer *observer);

/* As many as the recording's header says, or as have been seen. */
size_t sched_tracker_cpu_count(const struct sched_tracker *tracker);

/* An observer's own figures for a thread, in a vector that grows to hold them. */
#define SCHED_ITEM(vec, index)                                                                     \
    (UNLIKELY((size_t)(index) >= (vec)->count)                                                     \
         ? (void)VEC_EXTEND(vec, (size_t)(index) + 1 - (vec)->count)                               \
         : (void)0,                                                                                \
     &(vec)->items[index])

enum {
    SCHED_MOST_CPUS = 8192 /* the kernel's largest NR_CPUS */
};

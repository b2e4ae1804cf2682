/* Turns records, which come in the order of time, into hits, and runs their handlers. */
#pragma once

#include "stap/probes/plan.h"

/* What the samples of one event are. */
struct stap_route {
    bool is_output;                     /* the programs' records */
    bool has_syscalls[2];               /* entries, exits */
    const struct tracepoint_field *tag; /* of an event that probes share */
    stap_source_vec sources;
};

struct stap_dispatcher {
    /* The owner sets these. */
    struct stap_plan *plan;
    struct stap_runtime *runtime;
    VEC(struct stap_route) routes; /* by the index of the event */
    /* Called when a thread begins, or a process begins a program. May be NULL. */
    void (*task_began)(void *context, int32_t pid, int32_t tid);
    void *context;

    bool stopped; /* by the script */
    uint64_t time, next_timer;
    stap_source_vec timers, task_sources;
    struct map waiting; /* programs' records, for their samples */
    struct map calls;   /* by thread, to a map of its struct stap_saved_call */
    struct map programs;
    uint64_t seed;
};

/* The tags of the records of system calls. */
#define SYSCALL_TAG(is_return) (UINT32_MAX - (is_return))

void dispatcher_deinit(struct stap_dispatcher *dispatcher);

/* Timers count from `time`. */
void dispatcher_start(struct stap_dispatcher *dispatcher, uint64_t time);
/* Runs the timers that are due by then. */
void dispatcher_advance(struct stap_dispatcher *dispatcher, uint64_t time);
/* `resolver` has the sample selected, or is NULL. */
void dispatcher_take_sample(struct stap_dispatcher *dispatcher, const struct sample *sample,
                            struct sample_resolver *resolver);
void dispatcher_run_hit(struct stap_dispatcher *dispatcher, const struct stap_hit_source *source,
                        struct stap_hit *hit);
/* These drop what waits for a return or for a sample. */
void dispatcher_forget_pairs(struct stap_dispatcher *dispatcher);
void dispatcher_forget_thread(struct stap_dispatcher *dispatcher, int32_t tid);
/* A hit of no task, as for begin, end and timers. */
struct stap_hit dispatcher_own_hit(const struct stap_dispatcher *dispatcher, uint64_t time);

/* In dispatch_tasks.c, which follows the processes and their programs. */
void dispatcher_take_record(struct stap_dispatcher *dispatcher, const struct sideband *record);
/* Whether the origin is meant for that process. */
bool dispatcher_admits(struct stap_dispatcher *dispatcher, const struct stap_site_origin *origin,
                       int32_t pid);

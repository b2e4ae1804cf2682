/* The threads that keep the rings drained, from the start of the events to the end of the run. */
#pragma once

#include "capture/ring/drain.h"
#include "capture/run_control.h"

#include <semaphore.h>

struct drain_threads {
    /* The owner sets these, and leaves them alone while the threads run. */
    struct drain *drain;
    struct run_control *run_control;
    struct workload *workload;
    struct counters *counters;
    uint64_t tick_ns;      /* the longest that records wait to be handed over */
    int realtime_priority; /* 0 to choose */
    bool fills_fast;       /* the sample rings hold only milliseconds */

    pthread_t thread;
    bool running;
    atomic_bool stopping;
    _Atomic uint64_t hurries_until; /* ticks are short until then; any thread may set it */
    sem_t begun;
    struct error *begin_error;
    pthread_mutex_t draining;
    VEC(struct cpu_drainer) cpu_drainers;
    int cpu_drainers_stop;
    int relays_ready; /* negative without relays */
};

/* Starts the events and the command. When the run ends, the backlog is closed. */
MUST_USE struct error *drain_threads_start(struct drain_threads *threads);
/* Ends the run within a tick. Any thread may call it. */
void drain_threads_stop(struct drain_threads *threads);
/* Stops, and waits. It does nothing unless they run. */
void drain_threads_join(struct drain_threads *threads);

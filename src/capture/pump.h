/* The threads that keep the rings drained, from the start of the events to the end of the run. */
#pragma once

#include "capture/drain.h"
#include "capture/watch.h"

#include <semaphore.h>

struct pump {
    /* The owner sets these, and leaves them alone while the pump runs. */
    struct drain *drain;
    struct watch *watch;
    struct launch *launch;
    struct counters *counters;
    uint64_t tick_ns;      /* the longest that records wait to be handed over */
    int realtime_priority; /* 0 to choose */
    bool fills_fast;       /* the sample rings hold only milliseconds */

    pthread_t thread;
    bool running;
    atomic_bool stopping;
    sem_t begun;
    struct error *begin_error;
    pthread_mutex_t draining;
    VEC(struct tender) tenders;
    int tenders_stop;
};

/* Starts the events and the command. When the run ends, the backlog is closed. */
MUST_USE struct error *pump_start(struct pump *pump);
/* Ends the run within a tick. Any thread may call it. */
void pump_stop(struct pump *pump);
/* Stops, and waits. It does nothing to a pump that does not run. */
void pump_join(struct pump *pump);

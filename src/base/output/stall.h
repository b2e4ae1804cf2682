/* A measurement holds SIGINT and SIGTERM back, to finish its file and remove its probes. They then
 * cannot interrupt a write to a full pipe, or the opening of a FIFO that nobody reads. So a timer
 * interrupts such calls, and they fail with ECANCELED once a signal has come and the reader has
 * taken nothing for two seconds. Like signals, the state belongs to the whole process. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* Call it on blocking the signals that end us. Before that, guards do nothing. */
void stall_watch_start(void);
/* Call it on taking such a signal from the queue. */
void stall_watch_note(int signal);
/* The signal for which a call gave up, or 0. */
int stall_watch_signal(void);

/* Stands around blocking calls of one thread. */
struct stall_guard {
    bool armed;
    timer_t timer;
    sigset_t earlier_mask;
    uint64_t deadline; /* 0 until a signal has come */
};

void stall_guard_init(struct stall_guard *guard);
void stall_guard_deinit(struct stall_guard *guard);
/* After an interrupted call, which may have done a part of its work. */
bool stall_guard_gives_up(struct stall_guard *guard, bool progressed);

/* Has `signal` interrupt calls and do nothing else. Unlike ignoring it, that ends at an exec. */
void signal_only_interrupts(int signal);

/* Switch records do not say when a thread was woken, so a sleep and the wait for a CPU after it are
 * one span. The kernel's schedstat has the sum of each thread's waits for a CPU. This holds a
 * thread's sleeps until that sum has next been read, and shares among them what its preemptions do
 * not explain. Threads' spans are given in time order. */
#pragma once

#include "binary/source/function_table.h"
#include "query/switch_tracker.h"

#include <time.h>

struct ended_sleep {
    int32_t pid, tid;
    uint32_t cpu;
    uint64_t end, duration;
    uint64_t queued; /* the last part of `duration`, in which the thread was awake */
    const uint64_t *stack;
    size_t depth;
};

/* Zero it, then set what comes before `threads`. */
struct run_queue {
    void (*on_sleep)(void *context, const struct ended_sleep *sleep);
    void *context;
    clockid_t clock;    /* of the records */
    struct map threads; /* by tid */
    uint64_t next_reading;
};

/* Whether this kernel keeps the sums. */
bool run_queue_is_counted(void);
void run_queue_deinit(struct run_queue *queue);

/* Counts the thread's waits from now on. Without this, they count from its birth. */
void run_queue_restart(struct run_queue *queue, const struct tracked_thread *thread);
/* Takes a span that ended at the thread's `since`. A blocked one must have ended on a CPU. */
void run_queue_add(struct run_queue *queue, const struct tracked_thread *thread, uint64_t duration);
/* All spans up to `time` have been added. Returns the end of the oldest sleep that is still held,
 * or UINT64_MAX. */
uint64_t run_queue_advance(struct run_queue *queue, uint64_t time);
/* Gives up the thread's sleeps now, by an estimate. */
void run_queue_flush(struct run_queue *queue, int32_t tid);
/* Flushes too. */
void run_queue_forget(struct run_queue *queue, int32_t tid);
/* Gives function_table_keep() the stacks of the sleeps that it holds. */
void run_queue_keep_functions(const struct run_queue *queue, struct function_table *table);

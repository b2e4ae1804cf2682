/* Follows what threads do, from their switch, fork, exec and exit records in time order, and tells
 * each stretch of time that a thread spent in one activity. It serves live rings and files alike.
 */
#pragma once

#include "perfdata/sideband.h"

enum thread_activity {
    ACTIVITY_RUNNING,
    ACTIVITY_BLOCKED,  /* until it is next on a CPU, so also while it waits for one */
    ACTIVITY_RUNNABLE, /* preempted, or new */
    ACTIVITY_AWAKE,    /* runnable or running: its next record will tell */
};

struct tracked_thread {
    int32_t pid, tid;
    enum thread_activity activity;
    uint64_t since;
    uint64_t stopped_at; /* by a record that says so; else 0 */
    uint32_t cpu;
    u64_vec stack; /* where it stopped: the user fills it, and it is emptied when the thread runs */
};

/* Zero it, then set what comes before `threads`. */
struct switch_tracker {
    /* The thread has been at its activity for `duration`, up to its `since`. */
    void (*on_span)(void *context, struct tracked_thread *thread, uint64_t duration);
    /* After its last span. May be NULL. */
    void (*on_exit)(void *context, struct tracked_thread *thread, uint64_t time);
    void *context;
    bool follows_forks;
    bool adopts;        /* a thread that is not known is followed from its first switch */
    bool paused;        /* no spans are told */
    struct map threads; /* by tid */
    uint64_t lost_at;   /* the last loss of records */
};

void switch_tracker_deinit(struct switch_tracker *tracker);

static inline struct tracked_thread *switch_tracker_find(const struct switch_tracker *tracker,
                                                         int32_t tid)
{
    return map_get_pointer(&tracker->threads, (uint32_t)tid);
}

/* Follows a thread from `time` on, whatever was known of it. */
struct tracked_thread *switch_tracker_begin(struct switch_tracker *tracker, int32_t pid,
                                            int32_t tid, enum thread_activity activity,
                                            uint64_t time);
/* Takes any record. */
void switch_tracker_observe(struct switch_tracker *tracker, const struct sideband *record);
/* Tells the thread's time up to `time`, without waiting for its next record. */
void switch_tracker_settle(struct switch_tracker *tracker, struct tracked_thread *thread,
                           uint64_t time);

/* The thread shows itself on a CPU. If we thought otherwise, the kernel left out a switch, and its
 * wait ends now. But if records were lost, or it may have run since the events were switched on,
 * the time between is not told. */
void switch_tracker_see_running(struct switch_tracker *tracker, struct tracked_thread *thread,
                                uint64_t time);

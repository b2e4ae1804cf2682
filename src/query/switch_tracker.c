#include "query/switch_tracker.h"

static void thread_destroy(struct tracked_thread *thread)
{
    VEC_FREE(&thread->stack);
    free(thread);
}

void switch_tracker_deinit(struct switch_tracker *tracker)
{
    MAP_FOREACH (slot, &tracker->threads)
        thread_destroy(map_slot_pointer(slot));
    map_deinit(&tracker->threads);
}

struct tracked_thread *switch_tracker_begin(struct switch_tracker *tracker, int32_t pid,
                                            int32_t tid, enum thread_activity activity,
                                            uint64_t time)
{
    struct tracked_thread *thread = switch_tracker_find(tracker, tid);
    if (!thread)
        map_set_pointer(&tracker->threads, (uint32_t)tid, thread = NEW(struct tracked_thread));
    thread->pid = pid;
    thread->tid = tid;
    thread->activity = activity;
    thread->since = time;
    thread->stopped_at = 0;
    thread->stack.count = 0;
    return thread;
}

void switch_tracker_settle(struct switch_tracker *tracker, struct tracked_thread *thread,
                           uint64_t time)
{
    if (tracker->paused || time <= thread->since || thread->activity == ACTIVITY_AWAKE)
        return;
    uint64_t duration = time - thread->since;
    thread->since = time;
    tracker->on_span(tracker->context, thread, duration);
}

void switch_tracker_see_running(struct switch_tracker *tracker, struct tracked_thread *thread,
                                uint64_t time)
{
    if (thread->activity == ACTIVITY_BLOCKED || thread->activity == ACTIVITY_RUNNABLE) {
        if (thread->stopped_at > tracker->lost_at)
            switch_tracker_settle(tracker, thread, time);
        thread->since = time;
    }
    thread->activity = ACTIVITY_RUNNING;
}

static void observe_switch(struct switch_tracker *tracker, struct tracked_thread *thread,
                           const struct sideband *record)
{
    thread->cpu = (uint32_t)record->cpu;
    if (record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
        switch_tracker_see_running(tracker, thread, record->time);
        switch_tracker_settle(tracker, thread, record->time);
        bool preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        thread->stopped_at = record->time;
        thread->activity = preempted ? ACTIVITY_RUNNABLE : ACTIVITY_BLOCKED;
    } else {
        if (thread->activity == ACTIVITY_AWAKE)
            thread->activity = ACTIVITY_RUNNABLE;
        if (thread->activity != ACTIVITY_RUNNING)
            switch_tracker_settle(tracker, thread, record->time);
        thread->activity = ACTIVITY_RUNNING;
        thread->stack.count = 0;
    }
    thread->since = MAX(thread->since, record->time);
}

void switch_tracker_observe(struct switch_tracker *tracker, const struct sideband *record)
{
    struct tracked_thread *thread = switch_tracker_find(tracker, record->tid);
    if (record->type == PERF_RECORD_LOST) {
        tracker->lost_at = MAX(tracker->lost_at, record->time);
    } else if (record->type == PERF_RECORD_FORK && record->time && tracker->follows_forks) {
        thread = switch_tracker_begin(tracker, record->pid, record->tid, ACTIVITY_RUNNABLE,
                                      record->time);
        thread->stopped_at = record->time;
    } else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        if (!thread)
            switch_tracker_begin(tracker, record->pid, record->tid, ACTIVITY_RUNNING, record->time);
    } else if (thread && record->type == PERF_RECORD_EXIT) {
        switch_tracker_see_running(tracker, thread, record->time);
        switch_tracker_settle(tracker, thread, record->time);
        if (tracker->on_exit)
            tracker->on_exit(tracker->context, thread, record->time);
        map_remove(&tracker->threads, (uint32_t)record->tid);
        thread_destroy(thread);
    } else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        /* The idle threads of all CPUs share the tid 0. */
        if (!thread && tracker->adopts && record->tid > 0)
            thread = switch_tracker_begin(tracker, record->pid, record->tid, ACTIVITY_AWAKE,
                                          record->time);
        if (thread)
            observe_switch(tracker, thread, record);
    }
}

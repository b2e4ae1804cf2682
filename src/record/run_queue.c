#include "record/run_queue.h"

#include "base/clock.h"
#include "base/proc.h"

#include <unistd.h>

#define LEAST_INTERVAL_NS (10 * NS_PER_MS)
#define INTERVAL_PER_READING_NS (200 * NS_PER_US) /* so that many threads cost no more than few */

enum {
    FEWEST_FOR_ESTIMATE = 8
};

struct queued_thread {
    int32_t pid, tid;
    VEC(struct ended_sleep) sleeps;
    u64_vec stacks;              /* theirs, end to end */
    uint64_t explained;          /* how much of the kernel's sum is accounted for */
    uint64_t reading, read_at;   /* `read_at` is 0 unless a reading waits for the records */
    uint64_t wakeups, wakeup_ns; /* of the sleeps that were measured */
    bool was_read;
};

bool run_queue_is_counted(void)
{
    struct proc_schedstat own;
    return proc_schedstat_read(getpid(), gettid(), &own) && own.turns;
}

static void thread_destroy(struct queued_thread *thread)
{
    VEC_FREE(&thread->sleeps);
    VEC_FREE(&thread->stacks);
    free(thread);
}

void run_queue_deinit(struct run_queue *queue)
{
    MAP_FOREACH (slot, &queue->threads)
        thread_destroy(map_slot_pointer(slot));
    map_deinit(&queue->threads);
}

static struct queued_thread *thread_of(struct run_queue *queue, const struct tracked_thread *task)
{
    struct queued_thread *thread = map_get_pointer(&queue->threads, (uint32_t)task->tid);
    if (!thread)
        map_set_pointer(&queue->threads, (uint32_t)task->tid, thread = NEW(struct queued_thread));
    thread->pid = task->pid;
    thread->tid = task->tid;
    return thread;
}

/* The share of each sleep, if all get the same but none more than its length. */
static uint64_t equal_share(const struct queued_thread *thread, uint64_t total)
{
    for (uint64_t share = 0;;) {
        uint64_t left = total, longer = 0;
        VEC_FOREACH (sleep, &thread->sleeps) {
            left -= MIN(sleep->duration, share);
            longer += sleep->duration > share;
        }
        if (!longer || left < longer)
            return share;
        share += left / longer;
    }
}

/* Returns how much of `total` the sleeps had room for. */
static uint64_t release(struct run_queue *queue, struct queued_thread *thread, uint64_t total)
{
    uint64_t share = equal_share(thread, total), given = 0;
    size_t at = 0;
    VEC_FOREACH (sleep, &thread->sleeps) {
        sleep->queued = MIN(sleep->duration, share);
        sleep->stack = sleep->depth ? thread->stacks.items + at : NULL;
        at += sleep->depth;
        given += sleep->queued;
        queue->on_sleep(queue->context, sleep);
    }
    thread->sleeps.count = thread->stacks.count = 0;
    return given;
}

static void release_by_estimate(struct run_queue *queue, struct queued_thread *thread)
{
    uint64_t mean = thread->wakeups < FEWEST_FOR_ESTIMATE ? 0 : thread->wakeup_ns / thread->wakeups;
    thread->explained += release(queue, thread, mean * thread->sleeps.count);
}

/* The kernel adds a wait when it ends, so a reading covers the spans that ended before it. */
static void apply_reading(struct run_queue *queue, struct queued_thread *thread, uint64_t time)
{
    if (!thread->read_at || time <= thread->read_at)
        return;
    thread->wakeups += thread->sleeps.count;
    thread->wakeup_ns +=
        release(queue, thread, thread->reading - MIN(thread->reading, thread->explained));
    thread->explained = MAX(thread->explained, thread->reading);
    thread->read_at = 0;
}

static void take_reading(struct run_queue *queue, struct queued_thread *thread)
{
    struct proc_schedstat sums;
    thread->was_read = true;
    uint64_t now = clock_ns(queue->clock);
    if (!proc_schedstat_read(thread->pid, thread->tid, &sums)) {
        release_by_estimate(queue, thread);
        return;
    }
    thread->reading = sums.queued_ns;
    thread->read_at = now;
}

void run_queue_restart(struct run_queue *queue, const struct tracked_thread *task)
{
    struct queued_thread *thread = thread_of(queue, task);
    take_reading(queue, thread);
    thread->explained = thread->reading;
    thread->read_at = 0;
}

void run_queue_add(struct run_queue *queue, const struct tracked_thread *task, uint64_t duration)
{
    struct queued_thread *thread = thread_of(queue, task);
    apply_reading(queue, thread, task->since);
    if (task->activity == ACTIVITY_RUNNABLE)
        thread->explained += duration;
    if (task->activity != ACTIVITY_BLOCKED)
        return;
    VEC_PUSH(&thread->sleeps, (struct ended_sleep){.pid = task->pid,
                                                   .tid = task->tid,
                                                   .cpu = task->cpu,
                                                   .end = task->since,
                                                   .duration = duration,
                                                   .depth = task->stack.count});
    if (task->stack.count)
        memcpy(VEC_EXTEND(&thread->stacks, task->stack.count), task->stack.items,
               task->stack.count * sizeof(uint64_t));
}

uint64_t run_queue_advance(struct run_queue *queue, uint64_t time)
{
    uint64_t oldest = UINT64_MAX, readings = 0;
    MAP_FOREACH (slot, &queue->threads) {
        struct queued_thread *thread = map_slot_pointer(slot);
        apply_reading(queue, thread, time);
        if (time >= queue->next_reading && !thread->read_at &&
            (thread->sleeps.count || !thread->was_read)) {
            take_reading(queue, thread);
            readings++;
        }
        if (thread->sleeps.count)
            oldest = MIN(oldest, thread->sleeps.items->end);
    }
    if (readings)
        queue->next_reading = time + MAX(LEAST_INTERVAL_NS, readings * INTERVAL_PER_READING_NS);
    return oldest;
}

void run_queue_flush(struct run_queue *queue, int32_t tid)
{
    struct queued_thread *thread = map_get_pointer(&queue->threads, (uint32_t)tid);
    if (thread)
        release_by_estimate(queue, thread);
}

void run_queue_forget(struct run_queue *queue, int32_t tid)
{
    struct queued_thread *thread = map_get_pointer(&queue->threads, (uint32_t)tid);
    if (!thread)
        return;
    release_by_estimate(queue, thread);
    map_remove(&queue->threads, (uint32_t)tid);
    thread_destroy(thread);
}

void run_queue_keep_functions(const struct run_queue *queue, struct function_table *table)
{
    MAP_FOREACH (slot, &queue->threads) {
        const struct queued_thread *thread = map_slot_pointer(slot);
        function_table_keep(table, thread->stacks.items, thread->stacks.count * sizeof(uint64_t));
    }
}

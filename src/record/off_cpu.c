#include "record/off_cpu.h"

#include "base/clock.h"
#include "capture/ring/ring_record.h"
#include "perfdata/wait_mark.h"
#include "record/blocked_thread.h"

/* A long wait is written in pieces, so that a killed recorder, a snapshot and a time filter all get
 * their share of it. */
#define PIECE_NS (500 * NS_PER_MS)

enum {
    MOST_CHAIN_WORDS = 8000 /* leaves room in a record for the other fields */
};

enum activity {
    RUNNING,
    BLOCKED,
    RUNNABLE,
    RUNNABLE_OR_RUNNING, /* its next record will tell */
};

struct off_cpu_thread {
    struct target_thread thread;
    enum activity activity;
    uint64_t since;
    uint32_t cpu;
    u64_vec stack;     /* where it stopped */
    int64_t unsampled; /* time on the CPU, less the periods of its samples */
};

struct off_cpu_tracker {
    struct off_cpu_options options;
    struct map waiters; /* by tid */
    bool on;
    uint64_t next_pieces;
    struct out record;
    u64_vec chain;
};

static struct off_cpu_thread *find(const struct off_cpu_tracker *off_cpu, pid_t tid)
{
    return map_get_pointer(&off_cpu->waiters, (uint32_t)tid);
}

static void begin(struct off_cpu_tracker *off_cpu, struct target_thread thread,
                  enum activity activity, uint64_t time)
{
    struct off_cpu_thread *waiter = find(off_cpu, thread.tid);
    if (!waiter) {
        waiter = NEW(struct off_cpu_thread);
        map_set_pointer(&off_cpu->waiters, (uint32_t)thread.tid, waiter);
    }
    waiter->thread = thread;
    waiter->activity = activity;
    waiter->since = time;
    waiter->stack.count = 0;
}

static void off_cpu_thread_destroy(struct off_cpu_thread *waiter)
{
    VEC_FREE(&waiter->stack);
    free(waiter);
}

struct off_cpu_tracker *off_cpu_create(const struct off_cpu_options *options)
{
    struct off_cpu_tracker *off_cpu = NEW(struct off_cpu_tracker);
    off_cpu->options = *options;
    const struct target *target = options->target;
    AUTO_VEC thread_vec everyone = {0};
    if (target->kind == TARGET_CPUS)
        target_list_threads(target, &everyone);
    const thread_vec *threads = target->kind == TARGET_TASKS ? &target->threads : &everyone;
    VEC_FOREACH (thread, threads)
        begin(off_cpu, *thread, RUNNABLE_OR_RUNNING, 0);
    return off_cpu;
}

void off_cpu_destroy(struct off_cpu_tracker *off_cpu)
{
    if (!off_cpu)
        return;
    MAP_FOREACH (slot, &off_cpu->waiters)
        off_cpu_thread_destroy(map_slot_pointer(slot));
    map_deinit(&off_cpu->waiters);
    out_deinit(&off_cpu->record);
    VEC_FREE(&off_cpu->chain);
    free(off_cpu);
}

/* The fields after the period are each one word when they are empty. */
static void put_empty_fields(struct out *record, uint64_t type)
{
    if (type & PERF_SAMPLE_CALLCHAIN)
        out_word(record, 0);
    if (type & PERF_SAMPLE_RAW)
        out_word(record, sizeof(uint32_t));
    type &= ~(uint64_t)(RING_SAMPLE_TYPE | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD |
                        PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW);
    for (; type; type &= type - 1)
        out_word(record, 0);
}

static void emit(struct off_cpu_tracker *off_cpu, const struct off_cpu_thread *waiter,
                 enum wait_kind kind, uint64_t time, uint64_t duration)
{
    const struct recording_event *clock = off_cpu->options.clock;
    struct sample_head head = {
        .header = {.type = PERF_RECORD_SAMPLE, .misc = PERF_RECORD_MISC_USER},
        .id = clock->ids.items[0],
        .ip = WAIT_MARK + kind,
        .pid = waiter->thread.pid,
        .tid = waiter->thread.tid,
        .time = time};
    struct out *record = &off_cpu->record;
    record->length = 0;
    out_bytes(record, &head, sizeof head);
    if (clock->attr.base.sample_type & PERF_SAMPLE_ADDR)
        out_word(record, 0);
    out_word(record, waiter->cpu);
    out_word(record, duration);
    put_empty_fields(record, clock->attr.base.sample_type);
    record_close(record, 0);

    off_cpu->chain.count = 0;
    VEC_PUSH(&off_cpu->chain, PERF_CONTEXT_USER);
    VEC_PUSH(&off_cpu->chain, head.ip);
    size_t count = kind == WAIT_IN_KERNEL ? 0 : MIN(waiter->stack.count, MOST_CHAIN_WORDS);
    if (count)
        memcpy(VEC_EXTEND(&off_cpu->chain, count), waiter->stack.items, count * sizeof(uint64_t));
    if (count == MOST_CHAIN_WORDS)
        VEC_LAST(&off_cpu->chain) = UNWIND_CUT_MARK + UNWIND_TOO_DEEP;
    off_cpu->options.emit(
        off_cpu->options.context, record->data,
        &(struct callchain){.words = off_cpu->chain.items, .count = off_cpu->chain.count});
}

/* Accounts for the time up to `time` in what the thread is known to be doing. */
static void settle(struct off_cpu_tracker *off_cpu, struct off_cpu_thread *waiter, uint64_t time)
{
    if (!off_cpu->on || time <= waiter->since || waiter->activity == RUNNABLE_OR_RUNNING)
        return;
    uint64_t duration = time - waiter->since;
    waiter->since = time;
    if (waiter->activity == RUNNING)
        waiter->unsampled += (int64_t)duration;
    else if (waiter->activity == RUNNABLE)
        emit(off_cpu, waiter, WAIT_RUNNABLE, time, duration);
    else if (waiter->stack.count || off_cpu->options.sees_switches)
        emit(off_cpu, waiter, WAIT_BLOCKED, time, duration);
    else
        emit(off_cpu, waiter, WAIT_BLOCKED_UNSEEN, time, duration);
}

/* A clock that may not sample the kernel leaves that time out, and the total would fall short. */
static void settle_all_of(struct off_cpu_tracker *off_cpu, struct off_cpu_thread *waiter,
                          uint64_t time)
{
    settle(off_cpu, waiter, time);
    const struct perf_event_attr *clock = &off_cpu->options.clock->attr.base;
    uint64_t period = clock->freq ? NS_PER_S / clock->sample_freq : clock->sample_period;
    if (clock->exclude_kernel && waiter->unsampled > (int64_t)(2 * period)) {
        emit(off_cpu, waiter, WAIT_IN_KERNEL, time, (uint64_t)waiter->unsampled);
        waiter->unsampled = 0;
    }
}

/* The thread shows itself on the CPU. If we thought otherwise, records were lost or it has been
 * running since the events were switched on. */
static void found_running(struct off_cpu_thread *waiter, uint64_t time)
{
    if (waiter->activity == BLOCKED || waiter->activity == RUNNABLE)
        waiter->since = time;
    waiter->activity = RUNNING;
}

static void look_at(struct off_cpu_tracker *off_cpu, struct off_cpu_thread *waiter,
                    struct blocked_thread *blocked_thread, uint64_t time)
{
    bool blocked = thread_state_read(waiter->thread) == THREAD_BLOCKED;
    begin(off_cpu, waiter->thread, blocked ? BLOCKED : RUNNABLE_OR_RUNNING, time);
    if (blocked && off_cpu->options.callchains &&
        blocked_thread_sample(blocked_thread, waiter->thread, time))
        callchains_unwind(off_cpu->options.callchains, &blocked_thread->sample, MOST_CHAIN_WORDS,
                          &waiter->stack);
}

void off_cpu_before_block(struct off_cpu_tracker *off_cpu, struct live_mark mark)
{
    if (!mark.on || off_cpu->on)
        return;
    off_cpu->on = true;
    off_cpu->next_pieces = mark.time + PIECE_NS;
    AUTO_FREE struct blocked_thread *blocked_thread = NEW(struct blocked_thread);
    MAP_FOREACH (slot, &off_cpu->waiters)
        look_at(off_cpu, map_slot_pointer(slot), blocked_thread, mark.time);
}

void off_cpu_after_block(struct off_cpu_tracker *off_cpu, struct live_mark mark)
{
    if (!off_cpu->on || !mark.time ||
        (mark.on && !mark.snapshot && mark.time < off_cpu->next_pieces))
        return;
    MAP_FOREACH (slot, &off_cpu->waiters)
        settle_all_of(off_cpu, map_slot_pointer(slot), mark.time);
    off_cpu->next_pieces = mark.time + PIECE_NS;
    off_cpu->on = mark.on;
}

static void observe_switch(struct off_cpu_tracker *off_cpu, struct off_cpu_thread *waiter,
                           const struct sideband *record)
{
    waiter->cpu = (uint32_t)record->cpu;
    if (record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
        found_running(waiter, record->time);
        settle(off_cpu, waiter, record->time);
        waiter->activity = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? RUNNABLE : BLOCKED;
    } else {
        if (waiter->activity == RUNNABLE_OR_RUNNING)
            waiter->activity = RUNNABLE;
        if (waiter->activity != RUNNING)
            settle(off_cpu, waiter, record->time);
        waiter->activity = RUNNING;
        waiter->stack.count = 0;
    }
    waiter->since = MAX(waiter->since, record->time);
}

void off_cpu_observe(struct off_cpu_tracker *off_cpu, const struct sideband *record)
{
    struct target_thread thread = {record->pid, record->tid};
    struct off_cpu_thread *waiter = find(off_cpu, thread.tid);
    bool follows_children =
        off_cpu->options.clock->attr.base.inherit || off_cpu->options.target->kind == TARGET_CPUS;
    if (record->type == PERF_RECORD_FORK && record->time && follows_children) {
        begin(off_cpu, thread, RUNNABLE, record->time);
    } else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        if (!waiter)
            begin(off_cpu, thread, RUNNING, record->time);
    } else if (waiter && record->type == PERF_RECORD_EXIT) {
        found_running(waiter, record->time);
        settle_all_of(off_cpu, waiter, record->time);
        map_remove(&off_cpu->waiters, (uint32_t)thread.tid);
        off_cpu_thread_destroy(waiter);
    } else if (waiter && (record->type == PERF_RECORD_SWITCH ||
                          record->type == PERF_RECORD_SWITCH_CPU_WIDE)) {
        observe_switch(off_cpu, waiter, record);
    }
}

void off_cpu_clock_sample(struct off_cpu_tracker *off_cpu, const struct sample *sample)
{
    struct off_cpu_thread *waiter = find(off_cpu, sample->tid);
    if (waiter)
        waiter->unsampled -= (int64_t)sample->period;
    /* On a whole CPU the clock can strike between a thread's switch record and the switch. */
    if (waiter && sample->time > waiter->since + NS_PER_MS)
        found_running(waiter, sample->time);
}

void off_cpu_switch_sample(struct off_cpu_tracker *off_cpu, const struct sample *sample,
                           struct callchain chain)
{
    struct off_cpu_thread *waiter = find(off_cpu, sample->tid);
    if (!waiter)
        return;
    waiter->stack.count = 0;
    if (chain.count)
        memcpy(VEC_EXTEND(&waiter->stack, chain.count), chain.words,
               chain.count * sizeof(uint64_t));
}

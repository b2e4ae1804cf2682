#include "record/waits.h"

#include "base/clock.h"
#include "capture/layout.h"
#include "perfdata/wait_mark.h"
#include "record/sleeper.h"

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

struct waiter {
    struct target_thread thread;
    enum activity activity;
    uint64_t since;
    uint32_t cpu;
    u64_vec stack;     /* where it stopped */
    int64_t unsampled; /* time on the CPU, less the periods of its samples */
};

struct waits {
    struct waits_options options;
    struct map waiters; /* by tid */
    bool on;
    uint64_t next_pieces;
    struct out record;
    u64_vec chain;
};

#define FOR_EACH_WAITER(waiter, waits)                                                             \
    for (size_t slot = 0; slot < (waits)->waiters.capacity; slot++)                                \
        for (struct waiter * (waiter) = (void *)(uintptr_t)(waits)->waiters.slots[slot].value;     \
             (waiter); (waiter) = NULL)

static struct waiter *find(const struct waits *waits, pid_t tid)
{
    return map_get_pointer(&waits->waiters, (uint32_t)tid);
}

static void begin(struct waits *waits, struct target_thread thread, enum activity activity,
                  uint64_t time)
{
    struct waiter *waiter = find(waits, thread.tid);
    if (!waiter) {
        waiter = NEW(struct waiter);
        map_set_pointer(&waits->waiters, (uint32_t)thread.tid, waiter);
    }
    waiter->thread = thread;
    waiter->activity = activity;
    waiter->since = time;
    waiter->stack.count = 0;
}

static void waiter_destroy(struct waiter *waiter)
{
    VEC_FREE(&waiter->stack);
    free(waiter);
}

struct waits *waits_create(const struct waits_options *options)
{
    struct waits *waits = NEW(struct waits);
    waits->options = *options;
    const struct target *target = options->target;
    AUTO_VEC thread_vec everyone = {0};
    if (target->kind == TARGET_CPUS)
        target_list_threads(target, &everyone);
    const thread_vec *threads = target->kind == TARGET_TASKS ? &target->threads : &everyone;
    VEC_FOREACH (thread, threads)
        begin(waits, *thread, RUNNABLE_OR_RUNNING, 0);
    return waits;
}

void waits_destroy(struct waits *waits)
{
    if (!waits)
        return;
    FOR_EACH_WAITER(waiter, waits)
    waiter_destroy(waiter);
    map_deinit(&waits->waiters);
    out_deinit(&waits->record);
    VEC_FREE(&waits->chain);
    free(waits);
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

static void emit(struct waits *waits, const struct waiter *waiter, enum wait_kind kind,
                 uint64_t time, uint64_t duration)
{
    const struct recording_event *clock = waits->options.clock;
    struct sample_head head = {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER},
                               clock->ids.items[0],
                               WAIT_MARK + kind,
                               waiter->thread.pid,
                               waiter->thread.tid,
                               time};
    struct out *record = &waits->record;
    record->length = 0;
    out_bytes(record, &head, sizeof head);
    if (clock->attr.base.sample_type & PERF_SAMPLE_ADDR)
        out_word(record, 0);
    out_word(record, waiter->cpu);
    out_word(record, duration);
    put_empty_fields(record, clock->attr.base.sample_type);
    record_close(record, 0);

    waits->chain.count = 0;
    VEC_PUSH(&waits->chain, PERF_CONTEXT_USER);
    VEC_PUSH(&waits->chain, head.ip);
    size_t count = kind == WAIT_IN_KERNEL ? 0 : MIN(waiter->stack.count, MOST_CHAIN_WORDS);
    if (count)
        memcpy(VEC_EXTEND(&waits->chain, count), waiter->stack.items, count * sizeof(uint64_t));
    if (count == MOST_CHAIN_WORDS)
        VEC_LAST(&waits->chain) = UNWIND_CUT_MARK + UNWIND_TOO_DEEP;
    waits->options.emit(waits->options.context, record->data,
                        &(struct chain){waits->chain.items, waits->chain.count});
}

/* Accounts for the time up to `time` in what the thread is known to be doing. */
static void settle(struct waits *waits, struct waiter *waiter, uint64_t time)
{
    if (!waits->on || time <= waiter->since || waiter->activity == RUNNABLE_OR_RUNNING)
        return;
    uint64_t duration = time - waiter->since;
    waiter->since = time;
    if (waiter->activity == RUNNING)
        waiter->unsampled += (int64_t)duration;
    else if (waiter->activity == RUNNABLE)
        emit(waits, waiter, WAIT_RUNNABLE, time, duration);
    else if (waiter->stack.count || waits->options.sees_switches)
        emit(waits, waiter, WAIT_BLOCKED, time, duration);
    else
        emit(waits, waiter, WAIT_BLOCKED_UNSEEN, time, duration);
}

/* A clock that may not sample the kernel leaves that time out, and the total would fall short. */
static void settle_all_of(struct waits *waits, struct waiter *waiter, uint64_t time)
{
    settle(waits, waiter, time);
    const struct perf_event_attr *clock = &waits->options.clock->attr.base;
    uint64_t period = clock->freq ? NS_PER_S / clock->sample_freq : clock->sample_period;
    if (clock->exclude_kernel && waiter->unsampled > (int64_t)(2 * period)) {
        emit(waits, waiter, WAIT_IN_KERNEL, time, (uint64_t)waiter->unsampled);
        waiter->unsampled = 0;
    }
}

/* The thread shows itself on the CPU. If we thought otherwise, records were lost or it has been
 * running since the events were switched on. */
static void found_running(struct waiter *waiter, uint64_t time)
{
    if (waiter->activity == BLOCKED || waiter->activity == RUNNABLE)
        waiter->since = time;
    waiter->activity = RUNNING;
}

static void look_at(struct waits *waits, struct waiter *waiter, struct sleeper *sleeper,
                    uint64_t time)
{
    bool blocked = thread_state_read(waiter->thread) == THREAD_BLOCKED;
    begin(waits, waiter->thread, blocked ? BLOCKED : RUNNABLE_OR_RUNNING, time);
    if (blocked && waits->options.chains && sleeper_sample(sleeper, waiter->thread, time))
        chains_unwind(waits->options.chains, &sleeper->sample, MOST_CHAIN_WORDS, &waiter->stack);
}

void waits_before_block(struct waits *waits, struct live_mark mark)
{
    if (!mark.on || waits->on)
        return;
    waits->on = true;
    waits->next_pieces = mark.time + PIECE_NS;
    AUTO_FREE struct sleeper *sleeper = NEW(struct sleeper);
    FOR_EACH_WAITER(waiter, waits)
    look_at(waits, waiter, sleeper, mark.time);
}

void waits_after_block(struct waits *waits, struct live_mark mark)
{
    if (!waits->on || !mark.time || (mark.on && !mark.snapshot && mark.time < waits->next_pieces))
        return;
    FOR_EACH_WAITER(waiter, waits)
    settle_all_of(waits, waiter, mark.time);
    waits->next_pieces = mark.time + PIECE_NS;
    waits->on = mark.on;
}

static void observe_switch(struct waits *waits, struct waiter *waiter,
                           const struct sideband *record)
{
    waiter->cpu = (uint32_t)record->cpu;
    if (record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
        found_running(waiter, record->time);
        settle(waits, waiter, record->time);
        waiter->activity = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? RUNNABLE : BLOCKED;
    } else {
        if (waiter->activity == RUNNABLE_OR_RUNNING)
            waiter->activity = RUNNABLE;
        if (waiter->activity != RUNNING)
            settle(waits, waiter, record->time);
        waiter->activity = RUNNING;
        waiter->stack.count = 0;
    }
    waiter->since = MAX(waiter->since, record->time);
}

void waits_observe(struct waits *waits, const struct sideband *record)
{
    struct target_thread thread = {record->pid, record->tid};
    struct waiter *waiter = find(waits, thread.tid);
    bool follows_children =
        waits->options.clock->attr.base.inherit || waits->options.target->kind == TARGET_CPUS;
    if (record->type == PERF_RECORD_FORK && record->time && follows_children) {
        begin(waits, thread, RUNNABLE, record->time);
    } else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        if (!waiter)
            begin(waits, thread, RUNNING, record->time);
    } else if (waiter && record->type == PERF_RECORD_EXIT) {
        found_running(waiter, record->time);
        settle_all_of(waits, waiter, record->time);
        map_remove(&waits->waiters, (uint32_t)thread.tid);
        waiter_destroy(waiter);
    } else if (waiter && (record->type == PERF_RECORD_SWITCH ||
                          record->type == PERF_RECORD_SWITCH_CPU_WIDE)) {
        observe_switch(waits, waiter, record);
    }
}

void waits_clock_sample(struct waits *waits, const struct sample *sample)
{
    struct waiter *waiter = find(waits, sample->tid);
    if (waiter)
        waiter->unsampled -= (int64_t)sample->period;
    /* On a whole CPU the clock can strike between a thread's switch record and the switch. */
    if (waiter && sample->time > waiter->since + NS_PER_MS)
        found_running(waiter, sample->time);
}

void waits_switch_sample(struct waits *waits, const struct sample *sample, struct chain chain)
{
    struct waiter *waiter = find(waits, sample->tid);
    if (!waiter)
        return;
    waiter->stack.count = 0;
    if (chain.count)
        memcpy(VEC_EXTEND(&waiter->stack, chain.count), chain.words,
               chain.count * sizeof(uint64_t));
}

#include "record/off_cpu.h"

#include "base/clock.h"
#include "capture/ring/ring_record.h"
#include "perfdata/gap_mark.h"
#include "perfdata/wait_mark.h"
#include "query/switch_tracker.h"
#include "record/blocked_thread.h"

/* A long wait is written in pieces, so that a killed recorder, a snapshot and a time filter all get
 * their share of it. */
#define PIECE_NS (500 * NS_PER_MS)

enum {
    MOST_CHAIN_WORDS = 8000 /* leaves room in a record for the other fields */
};

struct off_cpu_tracker {
    struct off_cpu_options options;
    /* A thread's tally is its time on the CPU, less the periods of its samples. */
    struct switch_tracker switches;
    uint64_t next_pieces;
    struct out record;
    u64_vec chain;
};

static void emit(struct off_cpu_tracker *off_cpu, const struct tracked_thread *waiter,
                 enum wait_kind kind, uint64_t time, uint64_t duration)
{
    const struct recording_event *clock = off_cpu->options.clock;
    struct sample_head head = {

        .id = clock->ids.items[0],
        .ip = WAIT_MARK + kind,
        .pid = waiter->pid,
        .tid = waiter->tid,
        .time = time};
    struct out *record = &off_cpu->record;
    record->length = 0;
    ring_put_mark(record, &clock->attr.base, &head, waiter->cpu, duration);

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

static void take_span(void *context, struct tracked_thread *thread, uint64_t duration)
{
    struct off_cpu_tracker *off_cpu = context;
    if (thread->activity == ACTIVITY_RUNNING)
        thread->tally += (int64_t)duration;
    else if (thread->activity == ACTIVITY_RUNNABLE)
        emit(off_cpu, thread, WAIT_RUNNABLE, thread->since, duration);
    else if (thread->stack.count || off_cpu->options.sees_switches)
        emit(off_cpu, thread, WAIT_BLOCKED, thread->since, duration);
    else
        emit(off_cpu, thread, WAIT_BLOCKED_UNSEEN, thread->since, duration);
}

/* A clock that may not sample the kernel leaves that time out, and the total would fall short. */
static void emit_unsampled(void *context, struct tracked_thread *thread, uint64_t time)
{
    struct off_cpu_tracker *off_cpu = context;
    const struct perf_event_attr *clock = &off_cpu->options.clock->attr.base;
    uint64_t period = clock->freq ? NS_PER_S / clock->sample_freq : clock->sample_period;
    if (clock->exclude_kernel && thread->tally > (int64_t)(2 * period)) {
        emit(off_cpu, thread, WAIT_IN_KERNEL, time, (uint64_t)thread->tally);
        thread->tally = 0;
    }
}

struct off_cpu_tracker *off_cpu_create(const struct off_cpu_options *options)
{
    const struct target *target = options->target;
    struct off_cpu_tracker *off_cpu = NEW(struct off_cpu_tracker);
    off_cpu->options = *options;
    off_cpu->switches = (struct switch_tracker){
        .on_span = take_span,
        .on_exit = emit_unsampled,
        .context = off_cpu,
        .follows_forks = options->clock->attr.base.inherit || target->kind == TARGET_CPUS,
        .paused = true};
    AUTO_VEC thread_vec everyone = {0};
    if (target->kind == TARGET_CPUS)
        target_list_threads(target, &everyone);
    const thread_vec *threads = target->kind == TARGET_TASKS ? &target->threads : &everyone;
    VEC_FOREACH (thread, threads)
        switch_tracker_begin(&off_cpu->switches, thread->pid, thread->tid, ACTIVITY_AWAKE, 0);
    return off_cpu;
}

void off_cpu_destroy(struct off_cpu_tracker *off_cpu)
{
    if (!off_cpu)
        return;
    switch_tracker_deinit(&off_cpu->switches);
    out_deinit(&off_cpu->record);
    VEC_FREE(&off_cpu->chain);
    free(off_cpu);
}

void off_cpu_before_block(struct off_cpu_tracker *off_cpu, struct live_mark mark)
{
    if (!mark.on || !off_cpu->switches.paused)
        return;
    off_cpu->switches.paused = false;
    off_cpu->next_pieces = mark.time + PIECE_NS;
    AUTO_FREE struct blocked_thread *stopped = NEW(struct blocked_thread);
    MAP_FOREACH (slot, &off_cpu->switches.threads) {
        struct tracked_thread *thread = map_slot_pointer(slot);
        struct target_thread task = {thread->pid, thread->tid};
        bool blocked = thread_state_read(task) == THREAD_BLOCKED;
        switch_tracker_begin(&off_cpu->switches, task.pid, task.tid,
                             blocked ? ACTIVITY_BLOCKED : ACTIVITY_AWAKE, mark.time);
        if (blocked && off_cpu->options.callchains &&
            blocked_thread_sample(stopped, task, mark.time))
            callchains_unwind(off_cpu->options.callchains, &stopped->sample, MOST_CHAIN_WORDS,
                              &thread->stack);
    }
}

void off_cpu_after_block(struct off_cpu_tracker *off_cpu, struct live_mark mark)
{
    if (off_cpu->switches.paused || !mark.time ||
        (mark.on && !mark.snapshot && mark.time < off_cpu->next_pieces))
        return;
    MAP_FOREACH (slot, &off_cpu->switches.threads) {
        switch_tracker_settle(&off_cpu->switches, map_slot_pointer(slot), mark.time);
        emit_unsampled(off_cpu, map_slot_pointer(slot), mark.time);
    }
    off_cpu->next_pieces = mark.time + PIECE_NS;
    off_cpu->switches.paused = !mark.on;
}

void off_cpu_observe(struct off_cpu_tracker *off_cpu, const struct sideband *record)
{
    switch_tracker_observe(&off_cpu->switches, record);
}

void off_cpu_clock_sample(struct off_cpu_tracker *off_cpu, const struct sample *sample)
{
    struct tracked_thread *thread = switch_tracker_find(&off_cpu->switches, sample->tid);
    if (!thread || gap_mark_label(sample->ip))
        return;
    thread->tally -= (int64_t)sample->period;
    /* On a whole CPU the clock can strike between a thread's switch record and the switch. */
    if (sample->time > thread->since + NS_PER_MS)
        tracked_thread_seen_running(thread, sample->time);
}

void off_cpu_switch_sample(struct off_cpu_tracker *off_cpu, const struct sample *sample,
                           struct callchain chain)
{
    struct tracked_thread *thread = switch_tracker_find(&off_cpu->switches, sample->tid);
    if (!thread)
        return;
    thread->stack.count = 0;
    if (chain.count)
        memcpy(VEC_EXTEND(&thread->stack, chain.count), chain.words,
               chain.count * sizeof(uint64_t));
}

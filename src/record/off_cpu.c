#include "record/off_cpu.h"

#include "base/clock.h"
#include "capture/ring/ring_record.h"
#include "perfdata/gap_mark.h"
#include "perfdata/wait_mark.h"
#include "query/switch_tracker.h"
#include "record/blocked_thread.h"
#include "record/run_queue.h"
#include "record/waits/running_time.h"
#include "record/waits/wakeups.h"

/* A long wait is written in pieces, so that a killed recorder, a snapshot and a time filter all get
 * their share of it. */
#define PIECE_NS (500 * NS_PER_MS)

enum {
    MOST_CHAIN_WORDS = 8000 /* leaves room in a record for the other fields */
};

struct off_cpu_tracker {
    struct off_cpu_options options;
    struct switch_tracker switches;
    struct running_time running;
    /* One of these tells when a sleep became a wait for a CPU: the second if it is not NULL. */
    struct run_queue run_queue;
    struct wakeups *wakeups;
    bool settling; /* the spans that are told have not ended */
    uint64_t next_pieces;
    uint64_t latest; /* of the records, which may be later than their block's mark */
    uint64_t round_end, sorted_until; /* the ends of the last round and of the one before */
    struct out record;
    u64_vec chain;
};

/* Puts it in the place of a mark's empty raw data. Returns the words that it took. */
static size_t insert_cause(struct out *record, const struct perf_event_attr *attr,
                           const struct wait_cause *cause)
{
    const size_t word = sizeof(uint64_t), before = record->length;
    size_t start = sample_layout(attr, record_view_of(record->data)).raw;
    record->length = start + sizeof(uint32_t);
    wait_cause_encode(cause, record);
    out_repeat(record, '\0', (ptrdiff_t)(-record->length % word));
    uint32_t size = (uint32_t)(record->length - start - sizeof size);
    memcpy(record->data + start, &size, sizeof size);
    out_repeat(record, '\0', (ptrdiff_t)(before - start - word));
    record_set_size(record, 0);
    return (record->length - before) / word;
}

/* `cause` may be NULL. */
static void emit_with_cause(struct off_cpu_tracker *off_cpu, const struct tracked_thread *waiter,
                            enum wait_kind kind, uint64_t time, uint64_t duration,
                            const struct wait_cause *cause)
{
    const struct recording_event *clock = off_cpu->options.clock;
    struct sample_head head = {.id = clock->ids.items[0],
                               .ip = WAIT_MARK + kind,
                               .pid = waiter->pid,
                               .tid = waiter->tid,
                               .time = time};
    struct out *record = &off_cpu->record;
    record->length = 0;
    ring_put_mark(record, &clock->attr.base, &head, waiter->cpu, duration);
    size_t room = MOST_CHAIN_WORDS - (cause ? insert_cause(record, &clock->attr.base, cause) : 0);

    off_cpu->chain.count = 0;
    VEC_PUSH(&off_cpu->chain, PERF_CONTEXT_USER);
    VEC_PUSH(&off_cpu->chain, head.ip);
    size_t count = MIN(waiter->stack.count, room);
    if (count)
        memcpy(VEC_EXTEND(&off_cpu->chain, count), waiter->stack.items, count * sizeof(uint64_t));
    if (count == room)
        VEC_LAST(&off_cpu->chain) = UNWIND_CUT_MARK + UNWIND_TOO_DEEP;
    off_cpu->options.emit(
        off_cpu->options.context, record->data,
        &(struct callchain){.words = off_cpu->chain.items, .count = off_cpu->chain.count});
}

static void emit(struct off_cpu_tracker *off_cpu, const struct tracked_thread *waiter,
                 enum wait_kind kind, uint64_t time, uint64_t duration)
{
    emit_with_cause(off_cpu, waiter, kind, time, duration, NULL);
}

/* A part that ended long ago is moved up to where the file's order still has room for it. */
static uint64_t in_order(const struct off_cpu_tracker *off_cpu, uint64_t time, uint64_t now)
{
    return MAX(time, MIN(off_cpu->sorted_until, now));
}

static void take_part(void *context, const struct tracked_thread *thread, uint64_t end,
                      uint64_t duration, const struct wait_cause *cause)
{
    emit_with_cause(context, thread, cause ? WAIT_BLOCKED : WAIT_RUNNABLE,
                    in_order(context, end, thread->since), duration, cause);
}

static enum wait_kind blocked_kind(const struct off_cpu_tracker *off_cpu,
                                   const struct tracked_thread *thread)
{
    return thread->stack.count || off_cpu->options.sees_switches ? WAIT_BLOCKED
                                                                 : WAIT_BLOCKED_UNSEEN;
}

static void take_sleep(void *context, const struct ended_sleep *sleep)
{
    struct off_cpu_tracker *off_cpu = context;
    const struct tracked_thread waiter = {
        .pid = sleep->pid,
        .tid = sleep->tid,
        .cpu = sleep->cpu,
        .stack = {.items = (uint64_t *)sleep->stack, .count = sleep->depth}};
    uint64_t woken = in_order(off_cpu, sleep->end - sleep->queued, sleep->end);
    if (sleep->queued < sleep->duration)
        emit(off_cpu, &waiter, blocked_kind(off_cpu, &waiter), woken,
             sleep->duration - sleep->queued);
    if (sleep->queued)
        emit(off_cpu, &waiter, WAIT_RUNNABLE, sleep->end, sleep->queued);
}

static void take_span(void *context, struct tracked_thread *thread, uint64_t duration)
{
    struct off_cpu_tracker *off_cpu = context;
    if (thread->activity == ACTIVITY_RUNNING)
        running_time_add(&off_cpu->running, thread->tid, duration);
    if (off_cpu->wakeups) {
        if (thread->activity != ACTIVITY_RUNNING)
            wakeups_take_span(off_cpu->wakeups, thread, duration, !off_cpu->settling);
        return;
    }
    if (thread->activity == ACTIVITY_BLOCKED && off_cpu->settling) {
        emit(off_cpu, thread, blocked_kind(off_cpu, thread), thread->since, duration);
        return;
    }
    run_queue_add(&off_cpu->run_queue, thread, duration);
    if (thread->activity == ACTIVITY_RUNNABLE)
        emit(off_cpu, thread, WAIT_RUNNABLE, thread->since, duration);
}

static void take_unsampled(void *context, const struct tracked_thread *thread,
                           const struct unsampled_time *unsampled)
{
    struct off_cpu_tracker *off_cpu = context;
    const struct recording_event *clock = off_cpu->options.clock;
    struct sample_head head = {.id = clock->ids.items[0],
                               .ip = unsampled->ip,
                               .pid = thread->pid,
                               .tid = thread->tid,
                               .time = in_order(off_cpu, unsampled->time, thread->since)};
    struct out *record = &off_cpu->record;
    record->length = 0;
    ring_put_mark(record, &clock->attr.base, &head, thread->cpu, unsampled->duration);
    memcpy(record->data + offsetof(struct perf_event_header, misc), &unsampled->misc,
           sizeof unsampled->misc);
    off_cpu->options.emit(off_cpu->options.context, record->data, &unsampled->chain);
}

static void take_exit(void *context, struct tracked_thread *thread, uint64_t time)
{
    struct off_cpu_tracker *off_cpu = context;
    if (off_cpu->wakeups)
        wakeups_take_exit(off_cpu->wakeups, thread->tid);
    run_queue_forget(&off_cpu->run_queue, thread->tid);
    running_time_take_exit(&off_cpu->running, thread, time);
}

struct off_cpu_tracker *off_cpu_create(const struct off_cpu_options *options)
{
    const struct target *target = options->target;
    struct off_cpu_tracker *off_cpu = NEW(struct off_cpu_tracker);
    off_cpu->options = *options;
    off_cpu->switches = (struct switch_tracker){
        .on_span = take_span,
        .on_exit = take_exit,
        .context = off_cpu,
        .follows_forks = options->clock->attr.base.inherit || target->kind == TARGET_CPUS,
        .paused = true};
    off_cpu->running = (struct running_time){
        .clock = &options->clock->attr.base, .on_unsampled = take_unsampled, .context = off_cpu};
    off_cpu->run_queue =
        (struct run_queue){.on_sleep = take_sleep, .context = off_cpu, .clock = options->time_base};
    if (options->has_notes)
        off_cpu->wakeups = wakeups_create(&off_cpu->switches, take_part, off_cpu);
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
    running_time_deinit(&off_cpu->running);
    run_queue_deinit(&off_cpu->run_queue);
    wakeups_destroy(off_cpu->wakeups);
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
    MAP_FOREACH (slot, &off_cpu->switches.threads)
        if (!off_cpu->wakeups)
            run_queue_restart(&off_cpu->run_queue, map_slot_pointer(slot));
    AUTO_FREE struct blocked_thread *stopped = NEW(struct blocked_thread);
    MAP_FOREACH (slot, &off_cpu->switches.threads) {
        struct tracked_thread *thread = map_slot_pointer(slot);
        struct target_thread task = {thread->pid, thread->tid};
        bool blocked = thread_state_read(task) == THREAD_BLOCKED;
        switch_tracker_begin(&off_cpu->switches, task.pid, task.tid,
                             blocked ? ACTIVITY_BLOCKED : ACTIVITY_AWAKE, mark.time);
        if (off_cpu->wakeups)
            wakeups_restart(off_cpu->wakeups, thread);
        if (blocked && off_cpu->options.callchains &&
            blocked_thread_sample(stopped, task, mark.time))
            callchains_unwind(off_cpu->options.callchains, &stopped->sample, MOST_CHAIN_WORDS,
                              &thread->stack);
    }
}

static void write_pieces(struct off_cpu_tracker *off_cpu, struct live_mark mark, bool all)
{
    off_cpu->settling = true;
    MAP_FOREACH (slot, &off_cpu->switches.threads) {
        struct tracked_thread *thread = map_slot_pointer(slot);
        if (all)
            run_queue_flush(&off_cpu->run_queue, thread->tid);
        /* A short sleep is left whole, since the thread may be awake already. */
        if (all || thread->activity != ACTIVITY_BLOCKED || thread->since + PIECE_NS / 2 < mark.time)
            switch_tracker_settle(&off_cpu->switches, thread, mark.time);
        running_time_settle(&off_cpu->running, thread, mark.time);
    }
    off_cpu->settling = false;
    off_cpu->next_pieces = mark.time + PIECE_NS;
    off_cpu->switches.paused = !mark.on;
}

bool off_cpu_after_block(struct off_cpu_tracker *off_cpu, struct live_mark mark)
{
    if (off_cpu->switches.paused)
        return true;
    if (!mark.time)
        return false;
    uint64_t oldest = run_queue_advance(&off_cpu->run_queue, mark.time);
    bool all = !mark.on || mark.snapshot;
    if (all || mark.time >= off_cpu->next_pieces)
        write_pieces(off_cpu, mark, all);
    if (!all && oldest < off_cpu->round_end)
        return false;
    off_cpu->sorted_until = off_cpu->round_end;
    off_cpu->round_end = MAX(mark.time, off_cpu->latest);
    return true;
}

void off_cpu_observe(struct off_cpu_tracker *off_cpu, const struct sideband *record)
{
    off_cpu->latest = MAX(off_cpu->latest, record->time);
    running_time_observe(&off_cpu->running, record);
    if (!off_cpu->wakeups ||
        (record->type != PERF_RECORD_SWITCH && record->type != PERF_RECORD_SWITCH_CPU_WIDE))
        switch_tracker_observe(&off_cpu->switches, record);
}

uint64_t off_cpu_clock_sample(struct off_cpu_tracker *off_cpu, const struct sample *sample,
                              struct callchain chain)
{
    struct tracked_thread *thread = switch_tracker_find(&off_cpu->switches, sample->tid);
    off_cpu->latest = MAX(off_cpu->latest, sample->time);
    if (!thread || gap_mark_label(sample->ip) || off_cpu->switches.paused)
        return sample->period;
    /* On a whole CPU the clock can strike between a thread's switch record and the switch. */
    if (sample->time > thread->since + NS_PER_MS)
        switch_tracker_see_running(&off_cpu->switches, thread, sample->time);
    return running_time_weigh(&off_cpu->running, thread, sample, chain);
}

void off_cpu_note_sample(struct off_cpu_tracker *off_cpu, const struct sample *sample,
                         struct callchain chain)
{
    off_cpu->latest = MAX(off_cpu->latest, sample->time);
    wakeups_take_note(off_cpu->wakeups, sample, chain);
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

void off_cpu_keep_functions(const struct off_cpu_tracker *off_cpu, struct function_table *table)
{
    MAP_FOREACH (slot, &off_cpu->switches.threads) {
        const struct tracked_thread *thread = map_slot_pointer(slot);
        function_table_keep(table, thread->stack.items, thread->stack.count * sizeof(uint64_t));
    }
    if (off_cpu->wakeups)
        wakeups_keep_functions(off_cpu->wakeups, table);
    running_time_keep_functions(&off_cpu->running, table);
    run_queue_keep_functions(&off_cpu->run_queue, table);
}

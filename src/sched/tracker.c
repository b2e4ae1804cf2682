#include "sched/tracker.h"

struct error *sched_tracker_init(struct sched_tracker *tracker, struct pipeline *pipeline)
{
    *tracker = (struct sched_tracker){.pipeline = pipeline};
    return sched_events_init(&tracker->events, pipeline->source->recording);
}

void sched_tracker_deinit(struct sched_tracker *tracker)
{
    sched_events_deinit(&tracker->events);
    sched_threads_deinit(&tracker->threads);
    VEC_FREE(&tracker->cpus);
}

size_t sched_tracker_cpu_count(const struct sched_tracker *tracker)
{
    struct cursor counts = recording_feature(tracker->pipeline->source->recording, FEATURE_NRCPUS);
    size_t available = cursor_u32(&counts);
    return MAX(MIN(available, SCHED_MOST_CPUS), tracker->cpus.count);
}

/* NULL if no machine has such a CPU. */
static struct sched_cpu *find_cpu(struct sched_tracker *tracker, int32_t number)
{
    if (UNLIKELY((uint32_t)number >= SCHED_MOST_CPUS)) {
        tracker->impossible_cpu = number;
        return NULL;
    }
    struct sched_cpu *cpu = SCHED_ITEM(&tracker->cpus, number);
    if (UNLIKELY(!cpu->idle))
        cpu->idle = sched_threads_add(&tracker->threads, 0, 0);
    return cpu;
}

static inline int32_t number_of(const struct tracepoint_field *field, const struct sample *sample)
{
    return (int32_t)sched_field_read(field, sample);
}

static inline struct sched_thread *describe(struct sched_tracker *tracker,
                                            struct sched_thread *thread,
                                            const struct sched_thread_fields *fields,
                                            const struct sample *sample)
{
    if (UNLIKELY(!thread->is_named))
        sched_thread_suggest_name(&tracker->threads, thread,
                                  tracepoint_field_bytes(fields->comm, sample_raw(sample)));
    if (fields->priority)
        thread->priority = number_of(fields->priority, sample);
    return thread;
}

static inline struct sched_thread *named_thread(struct sched_tracker *tracker,
                                                const struct sched_thread_fields *fields,
                                                const struct sample *sample)
{
    int32_t id = number_of(fields->id, sample);
    struct sched_thread *thread =
        id ? sched_threads_by_id(&tracker->threads, id) : tracker->cpus.items[sample->cpu].idle;
    return describe(tracker, thread, fields, sample);
}

static inline struct sched_thread *sampled_thread(struct sched_tracker *tracker,
                                                  const struct sched_event *event,
                                                  const struct sample *sample)
{
    int32_t id = number_of(event->current, sample);
    struct sched_thread *current = tracker->cpus.items[sample->cpu].current;
    if (LIKELY(current && current->task.tid == id && sample->tid == id &&
               current->task.pid == sample->pid))
        return current;
    return id ? sched_threads_of_sample(&tracker->threads, id, sample)
              : tracker->cpus.items[sample->cpu].idle;
}

static void move(struct sched_tracker *tracker, struct sched_thread *thread,
                 struct sched_action *migration)
{
    migration->thread = thread;
    if (tracker->observer.migration)
        tracker->observer.migration(tracker->observer.context, migration);
}

/* Nothing is timed across a loss, which may hide any number of turns. */
static bool spans_no_loss(const struct sched_tracker *tracker, uint64_t start, uint64_t end)
{
    return start > tracker->last_loss && start <= end;
}

static void arrive(struct sched_tracker *tracker, struct sched_thread *thread,
                   const struct sched_thread *previous, int32_t cpu, uint64_t time)
{
    struct sched_turn *turn = &thread->turn;
    *turn = (struct sched_turn){.start = time, .waited_in = thread->state};
    if (thread->activity != THREAD_ON_CPU && spans_no_loss(tracker, thread->left_at, time))
        turn->wait = time - thread->left_at;
    if (thread->activity == THREAD_READY && spans_no_loss(tracker, thread->ready_at, time)) {
        turn->has_delay = true;
        turn->delay = time - thread->ready_at;
        if (thread->moved_at > thread->ready_at && thread->moved_at < time)
            turn->pre_migration = thread->moved_at - thread->ready_at;
    }
    if (!tracker->events.has[SCHED_EVENT_MIGRATION] && thread->cpu >= 0 && thread->cpu != cpu)
        move(tracker, thread,
             &(struct sched_action){
                 .by = thread, .time = time, .cpu = cpu, .from = thread->cpu, .to = cpu});
    struct sched_arrival arrival = {.thread = thread,
                                    .previous = previous,
                                    .cpu = cpu,
                                    .is_first = thread->activity == THREAD_UNSEEN};
    thread->activity = THREAD_ON_CPU;
    thread->is_followed = true;
    thread->is_woken = false;
    thread->cpu = cpu;
    tracker->cpus.items[cpu].current = thread;
    if (tracker->observer.arrival)
        tracker->observer.arrival(tracker->observer.context, &arrival);
}

static void depart(struct sched_tracker *tracker, struct sched_thread *thread, char state,
                   struct sched_departure *departure)
{
    const struct sched_observer *observer = &tracker->observer;
    struct sched_cpu *cpu = &tracker->cpus.items[departure->cpu];
    bool arrived = thread->activity == THREAD_ON_CPU && thread->cpu == departure->cpu &&
                   thread->turn.start <= departure->time &&
                   (tracker->events.target_only || cpu->current == thread);
    if (UNLIKELY(!arrived)) {
        tracker->gaps += cpu->current && !tracker->events.target_only;
        thread->turn = (struct sched_turn){0};
    }
    thread->state = state;
    thread->is_followed = true;
    departure->thread = thread;
    if (observer->departure)
        observer->departure(observer->context, departure);
    if (observer->runtime && thread->turn.start && !tracker->events.has[SCHED_EVENT_RUNTIME])
        observer->runtime(observer->context, thread, departure->cpu,
                          departure->time - thread->turn.start);
    thread->activity = state == 'R' ? THREAD_READY : THREAD_ASLEEP;
    thread->left_at = thread->ready_at = departure->time;
    thread->cpu = departure->cpu;
    thread->has_exited |= state == 'X' || state == 'Z';
    cpu->current = NULL;
    thread->is_woken = false;
}

static void take_switch(struct sched_tracker *tracker, const struct sched_event *event,
                        const struct sample *sample, struct pipeline_worker *worker)
{
    struct sched_thread *thread =
        describe(tracker, sampled_thread(tracker, event, sample), &event->subject, sample);
    struct sched_thread *next = named_thread(tracker, &event->next, sample);
    struct sched_departure departure = {.next = next, .time = sample->time, .cpu = sample->cpu};
    if (tracker->observer.wants_stacks && tracker->events.has_stacks) {
        departure.resolver = worker->resolver;
        resolver_select(worker->resolver, sample, worker->position);
    }
    char next_comm[TASK_NAME_SIZE] = "";
    if (tracker->observer.wants_next_comm) {
        struct tracepoint_bytes comm = tracepoint_field_bytes(event->next.comm, sample_raw(sample));
        if (comm.size)
            memcpy(next_comm, comm.data, MIN(comm.size, sizeof next_comm - 1));
        departure.next_comm = next_comm;
    }
    uint64_t state = sched_field_read(event->value, sample);
    tracker->switches++;
    depart(tracker, thread, sched_state_letter(&tracker->events, state), &departure);
    if (!tracker->events.target_only)
        arrive(tracker, next, thread, sample->cpu, sample->time);
}

static void take_wakeup(struct sched_tracker *tracker, const struct sched_event *event,
                        const struct sample *sample)
{
    struct sched_thread *by = sampled_thread(tracker, event, sample);
    struct sched_thread *thread = named_thread(tracker, &event->subject, sample);
    /* Some kernels give the hit to the events of the woken thread as well as to the waker's. */
    if (tracker->events.target_only && thread->is_followed && thread->is_woken)
        return;
    thread->is_woken = true;
    if (thread->activity == THREAD_UNSEEN || thread->activity == THREAD_ASLEEP) {
        thread->activity = THREAD_READY;
        thread->ready_at = sample->time;
    }
    if (tracker->observer.wakeup)
        tracker->observer.wakeup(
            tracker->observer.context,
            &(struct sched_action){
                .by = by, .thread = thread, .time = sample->time, .cpu = sample->cpu});
}

static void take_migration(struct sched_tracker *tracker, const struct sched_event *event,
                           const struct sample *sample)
{
    struct sched_action migration = {.by = sampled_thread(tracker, event, sample),
                                     .time = sample->time,
                                     .cpu = sample->cpu,
                                     .from = number_of(event->value, sample),
                                     .to = number_of(event->destination, sample)};
    struct sched_thread *thread = named_thread(tracker, &event->subject, sample);
    thread->moved_at = sample->time;
    move(tracker, thread, &migration);
}

static void take_runtime(struct sched_tracker *tracker, const struct sched_event *event,
                         const struct sample *sample)
{
    if (!tracker->observer.runtime)
        return;
    /* In a namespace, this may be the first that is heard of the thread. */
    if (UNLIKELY(!tracker->switches || tracker->threads.in_namespace))
        sampled_thread(tracker, event, sample);
    struct sched_thread *thread = named_thread(tracker, &event->subject, sample);
    /* One CPU can bring another's account up to date. */
    int32_t cpu = thread->activity == THREAD_ON_CPU ? thread->cpu : sample->cpu;
    tracker->observer.runtime(tracker->observer.context, thread, cpu,
                              sched_field_read(event->value, sample));
}

static void take_fork(struct sched_tracker *tracker, const struct sched_event *event,
                      const struct sample *sample)
{
    struct sched_thread *parent = sampled_thread(tracker, event, sample);
    struct sched_thread *child =
        sched_threads_fork(&tracker->threads, parent, number_of(event->subject.id, sample));
    describe(tracker, child, &event->subject, sample)->is_followed = true;
}

static void take_sample(void *context, struct pipeline_worker *worker, const struct sample *sample)
{
    struct sched_tracker *tracker = context;
    const struct sched_event *event = &tracker->events.by_index.items[sample->event->index];
    struct sched_cpu *cpu = event->kind ? find_cpu(tracker, sample->cpu) : NULL;
    switch (cpu ? event->kind : SCHED_EVENT_OTHER) {
    case SCHED_EVENT_SWITCH:
        take_switch(tracker, event, sample, worker);
        break;
    case SCHED_EVENT_RUNTIME:
        take_runtime(tracker, event, sample);
        break;
    case SCHED_EVENT_WAKEUP:
        take_wakeup(tracker, event, sample);
        break;
    case SCHED_EVENT_MIGRATION:
        take_migration(tracker, event, sample);
        break;
    case SCHED_EVENT_FORK:
        take_fork(tracker, event, sample);
        break;
    default:
        break;
    }
}

/* A target's events begin at its exec and end at its exit, in the middle of turns. */
static void take_task_record(struct sched_tracker *tracker, const struct sideband *record,
                             const struct task *task)
{
    struct sched_thread *thread = sched_threads_observe(&tracker->threads, record, task);
    if (!tracker->events.target_only || !record->time || record->cpu < 0 ||
        !find_cpu(tracker, record->cpu))
        return;
    bool is_exec = record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC;
    if (is_exec && thread->activity != THREAD_ON_CPU) {
        thread->activity = THREAD_ON_CPU;
        arrive(tracker, thread, NULL, record->cpu, record->time);
    } else if (record->type == PERF_RECORD_EXIT) {
        depart(tracker, thread, 'X',
               &(struct sched_departure){.time = record->time, .cpu = record->cpu});
    }
}

static void take_loss(struct sched_tracker *tracker, const struct sideband *record)
{
    tracker->last_loss = MAX(tracker->last_loss, record->time);
    if ((size_t)record->cpu < tracker->cpus.count) {
        struct sched_thread *current = STEAL(tracker->cpus.items[record->cpu].current);
        if (current && current->cpu == record->cpu)
            current->turn = (struct sched_turn){0};
    }
    if (tracker->observer.loss)
        tracker->observer.loss(tracker->observer.context, record->time, record->cpu, record->lost);
}

static void take_record(void *context, struct pipeline_worker *worker,
                        const struct sideband *record)
{
    struct sched_tracker *tracker = context;
    switch (record->type) {
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        if (record->tid > 0)
            take_task_record(tracker, record, resolver_task(worker->resolver));
        break;
    case PERF_RECORD_SWITCH:
        if (tracker->events.target_only && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT) &&
            record->tid > 0 && find_cpu(tracker, record->cpu))
            arrive(tracker, sched_threads_by_tid(&tracker->threads, record->tid), NULL, record->cpu,
                   record->time);
        break;
    case PERF_RECORD_SWITCH_CPU_WIDE:
        tracker->events.target_only = false;
        break;
    case PERF_RECORD_LOST:
        if (loss_kind_of(record->misc) == LOSS_SAMPLES)
            take_loss(tracker, record);
        break;
    default:
        break;
    }
}

static struct error *between_batches(void *context, bool *stop)
{
    struct sched_tracker *tracker = context;
    if (tracker->observer.out && tracker->pipeline->source->live)
        out_flush(tracker->observer.out);
    if (!tracker->impossible_cpu)
        return NULL;
    return error_new("%s: an event is on CPU %d, and the limit is %d, so the recording is damaged",
                     tracker->pipeline->source->recording->name, tracker->impossible_cpu,
                     SCHED_MOST_CPUS - 1);
}

struct error *sched_tracker_run(struct sched_tracker *tracker,
                                const struct sched_observer *observer)
{
    tracker->observer = *observer;
    bool names_frames = observer->wants_stacks && tracker->events.has_stacks;
    return pipeline_run(
        tracker->pipeline,
        &(struct pipeline_sink){.order = ORDER_TIME,
                                .serial = true,
                                .as_recorded = true,
                                .selects_samples = true,
                                .unwanted = observer->runtime ? NULL : tracker->events.runtime,
                                .wants_kernel_symbols = names_frames,
                                .out = observer->out,
                                .context = tracker,
                                .sample = take_sample,
                                .record = take_record,
                                .pause = between_batches});
}

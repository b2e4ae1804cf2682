#include "capture/live.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/bpf/interrupt_registers.h"
#include "capture/bpf/outside_wakeups.h"
#include "capture/bpf/wait_notes.h"
#include "capture/live_recording.h"
#include "capture/moved_text.h"
#include "capture/ring/drain_threads.h"
#include "capture/synthesize.h"
#include "event/access.h"

#include <errno.h>
#include <sys/ioctl.h>

enum {
    DEFAULT_TICK_MS = 100,
    DUMP_RING_SIZE = 16 << 20,
    BUSY_RING_SIZE = 8 << 20, /* events that sample by period can come at any rate */
    TIMED_RING_SIZE = 1 << 20,
    ALL_RINGS_SIZE = 256 << 20,
    FEWEST_DUMPS_IN_RING = 4,
    COUNTERS_PER_PASS = 256,
    ATTACH_ROUNDS = 4,
};

struct live_capture {
    struct record_source source; /* first, so that its callbacks find the rest */
    struct live_options options;
    struct run_control *run_control;
    struct target target;
    struct workload workload;
    struct counters counters;
    struct rings rings;
    struct recording recording;
    struct backlog backlog;
    struct drain drain;
    struct drain_threads drain_threads;
    struct wait_notes *wait_notes; /* or NULL */
    struct ebpf_object outside_wakeups;
    struct live_mark last_mark;
    struct synthesizer build_ids; /* where the kernel gives none */
    struct recent_texts recent_texts;
};

static uint64_t usual_ring_size(const struct live_capture *live)
{
    uint64_t size = TIMED_RING_SIZE;
    VEC_FOREACH (set, &live->counters.sets) {
        if (set->attr.sample_type & PERF_SAMPLE_STACK_USER && !set->stack_copy_limit)
            size = MAX(size, counters_stack_ring_size(&live->counters, DUMP_RING_SIZE));
        else if ((set->attr.sample_period && !set->attr.freq) || set->attr.context_switch)
            size = MAX(size, BUSY_RING_SIZE);
    }
    while (size > TIMED_RING_SIZE && size * live->target.cpus.count > ALL_RINGS_SIZE)
        size /= 2;
    return size;
}

static struct error *create_rings(struct live_capture *live)
{
    const struct live_options *options = &live->options;
    uint64_t size = options->ring_size ? options->ring_size : usual_ring_size(live), least = 0;
    VEC_FOREACH (set, &live->counters.sets)
        least = MAX(least, (uint64_t)set->attr.sample_stack_user * FEWEST_DUMPS_IN_RING);
    struct error *error =
        rings_init(&live->rings, &live->target, live->drain.clock, MAX(size, least));
    if (error && !error->code) {
        /* What keeps us from a ring keeps us from the events, and is best told of them. */
        const struct counter_set *set = live->counters.sets.items;
        int code = event_try(set->event);
        pid_t pid = live->target.kind == TARGET_CPUS ? -1 : 0;
        struct perf_event_attr attr = set->attr;
        attr.exclude_kernel |= !set->event->levels_given && !event_needs_kernel(set->event);
        if (code) {
            error_free(error);
            error = open_failure_explain(set->name, &attr, pid, code);
        }
    }
    TRY(error);
    VEC_FOREACH (set, &live->counters.sets)
        set->attr.sample_stack_user = (uint32_t)MIN(set->attr.sample_stack_user,
                                                    live->rings.sample_size / FEWEST_DUMPS_IN_RING);
    return NULL;
}

/* Not before the thread's last event is open, so that a child that is announced has them all. */
static void start_tracking(const struct counter_set *set, pid_t tid)
{
    for (size_t i = set->counters.count; i-- && set->counters.items[i].thread.tid == tid;)
        ioctl(set->counters.items[i].fd, PERF_EVENT_IOC_ENABLE, 0);
}

static struct error *connect_counter(void *context, struct counter_set *set,
                                     const struct counter *counter)
{
    struct live_capture *live = context;
    uint64_t id;
    if (ioctl(counter->fd, PERF_EVENT_IOC_ID, &id) < 0)
        return error_errno(errno, "cannot identify '%s'", set->name);
    if (set->counters.count == 1)
        set->first_id = id;
    *map_at(&live->drain.set_by_id, id) = (uint64_t)(set - live->counters.sets.items) + 1;
    TRY(ring_attach(&live->rings, counter->fd, counter->cpu, set->tracking));
    TRY(thread_counts_attach(&live->drain.thread_counts, set));
    TRY(stack_copier_attach(live->drain.copier, set, counter));
    if (set->tracking && live->target.kind != TARGET_COMMAND &&
        counter->cpu == VEC_LAST(&live->target.online_cpus))
        start_tracking(set, counter->thread.tid);
    if (live->drain.set_by_id.count % COUNTERS_PER_PASS == 0)
        drain_pass(&live->drain);
    return NULL;
}

static struct error *attach_new_threads(struct live_capture *live)
{
    struct target *target = &live->target;
    for (size_t round = 0, known = 0; round < ATTACH_ROUNDS && known < target->threads.count;
         round++) {
        known = target->threads.count;
        AUTO_VEC thread_vec threads = {0};
        target_list_threads(target, &threads);
        drain_pass(&live->drain);
        VEC_FOREACH (thread, &threads) {
            if (!attach_race_admit(&live->drain.attach_race, thread->tid))
                continue;
            VEC_PUSH(&target->threads, *thread);
            TRY(counters_attach(&live->counters, *thread));
        }
    }
    return NULL;
}

static struct error *open_events(struct live_capture *live)
{
    live->drain.attach_race.attaching = true;
    VEC_FOREACH (thread, &live->target.threads)
        attach_race_expect(&live->drain.attach_race, thread->tid);
    TRY(counters_open(&live->counters));
    if (live->target.kind == TARGET_TASKS)
        TRY(attach_new_threads(live));
    live->drain.attach_race.attaching = false;
    bool any = false;
    VEC_FOREACH (set, &live->counters.sets)
        any |= !set->tracking && set->counters.count;
    if (!any)
        return error_new("none of the events can be sampled here");
    if (live->counters.refused_threads && !live->options.run_control.quiet)
        notice("some %s may not be observed without privilege, and are left out",
               live->target.by_user ? "threads of that user" : "descendants");
    return NULL;
}

/* Without its record, the copy keeps the file's names for every reader. */
static void drop_moved_text(struct live_capture *live, struct record_batch *batch)
{
    size_t kept = 0, dropped = 0;
    VEC_FOREACH (offset, &batch->others) {
        size_t at = *offset - dropped;
        char *record = batch->bytes.data + at;
        if (!moved_text_is_record(&live->recent_texts, record)) {
            batch->others.items[kept++] = (uint32_t)at;
            continue;
        }
        size_t size = record_header(record).size;
        batch->bytes.length -= size;
        memmove(record, record + size, batch->bytes.length - at);
        dropped += size;
    }
    batch->others.count = kept;
}

static struct error *next_block(struct record_source *source, struct record_block *block, bool *end)
{
    struct live_capture *live = (struct live_capture *)source;
    struct record_batch *batch = live->drain_threads.running ? backlog_pop(&live->backlog) : NULL;
    *end = !batch;
    if (batch && !VEC_LAST(&live->counters.sets).attr.build_id)
        VEC_FOREACH (offset, &batch->others)
            synthesize_build_id(&live->build_ids, batch->bytes.data + *offset, live->drain.clock);
    if (batch) {
        drop_moved_text(live, batch);
        *block = (struct record_block){.data = (const uint8_t *)batch->bytes.data,
                                       .size = batch->bytes.length,
                                       .others = batch->others,
                                       .sample_count = batch->sample_count,
                                       .rounds = 1,
                                       .owned = batch};
        live->last_mark = batch->mark;
    }
    return NULL;
}

static void release_block(struct record_source *source, struct record_block *block)
{
    if (block->owned)
        backlog_recycle(&((struct live_capture *)source)->backlog, block->owned);
    *block = (struct record_block){0};
}

static bool has_command(const struct live_options *options)
{
    return options->command && *options->command;
}

struct error *live_create(const struct live_options *options, struct live_capture **created)
{
    AUTO_PTR(live_destroy) struct live_capture *live = NEW(struct live_capture);
    live->options = *options;
    live->source = (struct record_source){
        .recording = &live->recording, .next = next_block, .release = release_block, .live = true};
    backlog_init(&live->backlog);
    live->drain = (struct drain){.rings = &live->rings,
                                 .counters = &live->counters,
                                 .recording = &live->recording,
                                 .backlog = &live->backlog,
                                 .arguments.wanted = options->notes_arguments,
                                 .clock = sampling_clock(&options->sampling)};
    TRY(run_control_create(&options->run_control, &live->run_control));
    TRY(target_init(&live->target, options->selection, has_command(options)));
    if (!options->run_control.quiet)
        target_note_left_out_children(&live->target);
    TRY(sampling_add_events(&options->sampling, options->selection, options->run_control.quiet));
    if (has_command(options))
        TRY(workload_init(&live->workload, options->command, options->environment,
                          run_control_command_mask(live->run_control), options->stdout_to_stderr));
    target_set_command(&live->target, live->workload.pid);

    live->counters = (struct counters){.target = &live->target,
                                       .per_cpu = true,
                                       .start_off = run_control_starts_disabled(live->run_control),
                                       .opened = connect_counter,
                                       .context = live};
    counters_select(&live->counters, options->selection);
    TRY(sampling_plan(&options->sampling, &live->counters, options->run_control.quiet));
    AUTO_PTR(error_free)
    struct error *no_notes =
        wait_notes_create(&live->counters, &options->sampling, &live->wait_notes);
    if (no_notes && options->verbose)
        notice("the causes of waits are not recorded: %s", no_notes->message);
    for (size_t i = 0; options->adjust && i < options->selection->events.events.count; i++)
        options->adjust(options->context, &live->counters.sets.items[i], i);
    TRY(program_filter_init(&live->drain.programs, &live->counters, live->workload.program));
    AUTO_PTR(error_free)
    struct error *no_copier =
        stack_copier_create(&live->counters, &options->sampling, &live->drain.copier);
    TRY(create_rings(live));
    if (live->drain.copier)
        TRY(stack_copier_connect(live->drain.copier, &live->rings, &live->target));
    TRY(open_events(live));
    if (live->wait_notes)
        TRY(wait_notes_attach(live->wait_notes, &live->counters, live->drain.copier));
    live->drain.coverage = coverage_create(
        &(struct coverage_options){.counters = &live->counters,
                                   .workload = &live->workload,
                                   .rings = &live->rings,
                                   .copier = live->drain.copier,
                                   .attached = &live->drain.attach_race.event_coverage,
                                   .clock = live->drain.clock,
                                   .reconciles = options->reconciles,
                                   .wall = options->sampling.wall});
    if (options->hit_fetches && !options->run_control.delay && !options->run_control.control)
        live->drain.hit_copier =
            hit_copier_create(options->hit_fetches, &live->counters, options->verbose);
    TRY(live_recording_init(&live->recording, &live->counters, &live->drain.set_by_id,
                            options->command_line));
    AUTO_PTR(error_free) struct error *no_wakeups = NULL;
    if (options->sampling.outside_wakeups)
        no_wakeups =
            outside_wakeups_attach(&live->outside_wakeups, &live->counters, &live->recording);
    if (no_wakeups && !options->run_control.quiet)
        notice("wake-ups from outside the target may be missing: %s", no_wakeups->message);
    stack_copier_describe(&live->recording, &live->counters, no_copier);
    if (!options->run_control.quiet)
        interrupt_registers_warn(&live->recording, &live->counters);
    if (options->verbose && options->describe)
        options->describe(&live->recording, live->rings.sample_size, options->verbose > 1);
    *created = STEAL(live);
    return NULL;
}

void live_destroy(struct live_capture *live)
{
    if (!live)
        return;
    drain_threads_join(&live->drain_threads);
    workload_deinit(&live->workload);
    drain_deinit(&live->drain);
    wait_notes_destroy(live->wait_notes);
    ebpf_object_deinit(&live->outside_wakeups);
    hit_copier_detach(live->drain.hit_copier);
    counters_deinit(&live->counters);
    hit_copier_destroy(live->drain.hit_copier);
    stack_copier_destroy(live->drain.copier);
    rings_deinit(&live->rings);
    backlog_deinit(&live->backlog);
    synthesizer_deinit(&live->build_ids);
    recording_deinit(&live->recording);
    target_deinit(&live->target);
    run_control_destroy(live->run_control);
    free(live);
}

void live_add_ring(struct live_capture *live, int cpu, struct perf_event_mmap_page *control,
                   const uint8_t *data, uint64_t size)
{
    rings_add(&live->rings, (struct ring){.fd = -1,
                                          .cpu = cpu,
                                          .of_copier = true,
                                          .has_whole_samples = true,
                                          .control = control,
                                          .data = data,
                                          .size = size});
}

static void describe_processes(struct live_capture *live, struct synthesizer *synthesizer)
{
    AUTO_VEC thread_vec threads = {0};
    target_list_threads(&live->target, &threads);
    for (size_t first = 0, end = 0; first < threads.count; first = end) {
        const struct target_thread *thread = &threads.items[first];
        while (end < threads.count && threads.items[end].pid == thread->pid)
            end++;
        synthesize_threads(synthesizer, thread, end - first);
        exec_arguments_expect(&live->drain.arguments, thread->pid);
        size_t length = synthesizer->records.length;
        /* A main thread that has exited shows no mappings. */
        for (size_t i = first; !live->options.no_synth_mappings && i < MIN(end, first + 2) &&
                               synthesizer->records.length == length;
             i++)
            synthesize_mappings(synthesizer, thread->pid, threads.items[i].tid);
        drain_pass(&live->drain);
    }
}

/* What was tracked since the events were opened is later than these records, so it goes after. */
static void synthesize_running(struct live_capture *live)
{
    const struct counter_set *tracking = &VEC_LAST(&live->counters.sets);
    AUTO(synthesizer_deinit)
    struct synthesizer synthesizer = {.id = tracking->first_id,
                                      .data_mappings = tracking->attr.mmap_data,
                                      .namespaces = tracking->attr.namespaces};
    synthesize_kernel(&synthesizer, live_samples_kernel(live));
    if (live_samples_kernel(live) && !live->options.no_synth_programs)
        synthesize_bpf_programs(&synthesizer);
    if (live->target.kind == TARGET_COMMAND) {
        synthesize_comm(&synthesizer, live->target.threads.items[0],
                        path_basename(live->workload.program));
        synthesize_namespaces(&synthesizer, live->target.threads.items[0]);
    } else if (!live->options.no_synth_tasks) {
        describe_processes(live, &synthesizer);
    }
    if (live->target.kind == TARGET_CPUS)
        synthesize_comm(&synthesizer, (struct target_thread){0, 0}, "swapper");
    drain_prepend(&live->drain, &synthesizer.records);
}

struct error *live_start(struct live_capture *live)
{
    const struct live_options *options = &live->options;
    synthesize_running(live);
    live->drain_threads = (struct drain_threads){
        .drain = &live->drain,
        .run_control = live->run_control,
        .workload = &live->workload,
        .counters = &live->counters,
        .tick_ns = (options->tick_ms ? options->tick_ms : DEFAULT_TICK_MS) * NS_PER_MS,
        .realtime_priority = options->realtime_priority};
    VEC_FOREACH (set, &live->counters.sets)
        live->drain_threads.fills_fast |= set->attr.sample_stack_user && !set->stack_copy_limit;
    return drain_threads_start(&live->drain_threads);
}

void live_stop(struct live_capture *live)
{
    drain_threads_stop(&live->drain_threads);
}

int live_finish(struct live_capture *live)
{
    drain_threads_join(&live->drain_threads);
    size_t unreported = live->drain.thread_counts.unreported.count;
    if (unreported && !live->options.run_control.quiet)
        notice(
            "-s has no count for %zu new thread%s, nor for the threads that they descend from: "
            "the kernel gives one only at a thread's exit, and some kernels, such as 6.1, never\n"
            "'sonde report --sort pid --show-total-period' estimates them from the samples",
            unreported, unreported == 1 ? "" : "s");
    return run_control_finish(live->run_control);
}

struct error *live_abort(struct live_capture *live, struct error *error)
{
    return workload_abort(&live->workload, error);
}

bool live_command_exited(const struct live_capture *live)
{
    return live->workload.ended && WIFEXITED(live->workload.wait_status);
}

struct record_source *live_source(struct live_capture *live)
{
    return &live->source;
}

const struct counter_set *live_counter_set(const struct live_capture *live, uint32_t event_index)
{
    uint64_t id = live->recording.events.items[event_index]->ids.items[0];
    return &live->counters.sets.items[map_get(&live->drain.set_by_id, id) - 1];
}

struct stack_copier *live_stack_copier(const struct live_capture *live)
{
    return live->drain.copier;
}

void live_observe_mappings(struct live_capture *live, struct mapping_observer observer)
{
    BUG_UNLESS(!live->drain.mapping_observer.observe);
    live->drain.mapping_observer = observer;
}

pid_t live_command_pid(const struct live_capture *live)
{
    return live->workload.pid;
}

const struct target *live_target(const struct live_capture *live)
{
    return &live->target;
}

bool live_samples_kernel(const struct live_capture *live)
{
    VEC_FOREACH (set, &live->counters.sets)
        if (set->counters.count && !set->attr.exclude_kernel)
            return true;
    return false;
}

void live_hurry(struct live_capture *live)
{
    live->drain_threads.hurries_until = clock_ns(CLOCK_MONOTONIC) + NS_PER_S;
}

bool live_has_backlog(const struct live_capture *live)
{
    return live->backlog.size > 0;
}

struct live_mark live_last_mark(const struct live_capture *live)
{
    return live->last_mark;
}

struct lost_intervals *live_lost_intervals(struct live_capture *live)
{
    return &live->drain.lost_intervals;
}

struct live_losses live_losses(const struct live_capture *live)
{
    const struct drain *drain = &live->drain;
    return (struct live_losses){.samples = drain->lost_in_pmu + drain->lost_in_rings +
                                           drain->lost_in_backlog,
                                .loss_counts = drain->loss_counts,
                                .overflowed = drain->lost_intervals.latest > 0,
                                .ring_limited = live->rings.limited};
}

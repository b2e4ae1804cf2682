#include "capture/live.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/existing.h"
#include "capture/live_recording.h"
#include "capture/pump.h"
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

struct live {
    struct record_source source; /* first, so that its callbacks find the rest */
    struct live_options options;
    struct watch *watch;
    struct target target;
    struct launch launch;
    struct counters counters;
    struct rings rings;
    struct recording recording;
    struct backlog backlog;
    struct drain drain;
    struct pump pump;
    struct live_mark last_mark;
};

static uint64_t usual_ring_size(const struct live *live)
{
    uint64_t size = TIMED_RING_SIZE;
    VEC_FOREACH (set, &live->counters.sets) {
        if (set->attr.sample_type & PERF_SAMPLE_STACK_USER && !set->stack_copy_limit)
            size = DUMP_RING_SIZE;
        else if ((set->attr.sample_period && !set->attr.freq) || set->attr.context_switch)
            size = MAX(size, BUSY_RING_SIZE);
    }
    while (size > TIMED_RING_SIZE && size * live->target.cpus.count > ALL_RINGS_SIZE)
        size /= 2;
    return size;
}

static struct error *create_rings(struct live *live)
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
    struct live *live = context;
    uint64_t id;
    if (ioctl(counter->fd, PERF_EVENT_IOC_ID, &id) < 0)
        return error_errno(errno, "cannot identify '%s'", set->name);
    if (set->counters.count == 1)
        set->first_id = id;
    *map_at(&live->drain.set_by_id, id) = (uint64_t)(set - live->counters.sets.items) + 1;
    TRY(ring_attach(&live->rings, counter->fd, counter->cpu, set->tracking));
    TRY(stack_copier_attach(live->drain.copier, set, counter));
    if (set->tracking && live->target.kind != TARGET_COMMAND &&
        counter->cpu == VEC_LAST(&live->target.online_cpus))
        start_tracking(set, counter->thread.tid);
    if (live->drain.set_by_id.count % COUNTERS_PER_PASS == 0)
        drain_pass(&live->drain);
    return NULL;
}

static struct error *attach_latecomers(struct live *live)
{
    struct target *target = &live->target;
    for (size_t round = 0, known = 0; round < ATTACH_ROUNDS && known < target->threads.count;
         round++) {
        known = target->threads.count;
        AUTO_VEC thread_vec threads = {0};
        target_list_threads(target, &threads);
        drain_pass(&live->drain);
        VEC_FOREACH (thread, &threads) {
            if (!latecomers_admit(&live->drain.latecomers, thread->tid))
                continue;
            VEC_PUSH(&target->threads, *thread);
            TRY(counters_attach(&live->counters, *thread));
        }
    }
    return NULL;
}

static struct error *open_events(struct live *live)
{
    live->drain.latecomers.attaching = true;
    VEC_FOREACH (thread, &live->target.threads)
        latecomers_expect(&live->drain.latecomers, thread->tid);
    TRY(counters_open(&live->counters));
    if (live->target.kind == TARGET_TASKS)
        TRY(attach_latecomers(live));
    live->drain.latecomers.attaching = false;
    bool any = false;
    VEC_FOREACH (set, &live->counters.sets)
        any |= !set->tracking && set->counters.count;
    if (!any)
        return error_new("none of the events can be sampled here");
    if (live->counters.refused_threads && !live->options.watch.quiet)
        notice("some threads of that user may not be observed without privilege, and are left out");
    return NULL;
}

static struct error *next_block(struct record_source *source, struct record_block *block, bool *end)
{
    struct live *live = (struct live *)source;
    struct batch *batch = live->pump.running ? backlog_pop(&live->backlog) : NULL;
    *end = !batch;
    if (batch) {
        *block = (struct record_block){
            (const uint8_t *)batch->bytes.data,  batch->bytes.length, .others = batch->others,
            .sample_count = batch->sample_count, .rounds = 1,         .owned = batch};
        live->last_mark = batch->mark;
    }
    return NULL;
}

static void release_block(struct record_source *source, struct record_block *block)
{
    if (block->owned)
        backlog_recycle(&((struct live *)source)->backlog, block->owned);
    *block = (struct record_block){0};
}

static bool has_command(const struct live_options *options)
{
    return options->command && *options->command;
}

struct error *live_create(const struct live_options *options, struct live **created)
{
    AUTO_PTR(live_destroy) struct live *live = NEW(struct live);
    live->options = *options;
    live->source = (struct record_source){&live->recording, next_block, release_block, true};
    backlog_init(&live->backlog);
    live->drain = (struct drain){&live->rings, &live->counters, &live->recording, &live->backlog,
                                 sampling_clock(&options->sampling)};
    TRY(watch_create(&options->watch, &live->watch));
    TRY(target_init(&live->target, options->selection, has_command(options)));
    if (!options->watch.quiet)
        target_note_left_out_children(&live->target);
    TRY(sampling_add_events(&options->sampling, options->selection, options->watch.quiet));
    if (has_command(options))
        TRY(launch_init(&live->launch, options->command, watch_command_mask(live->watch),
                        options->spare_stdout));
    target_set_command(&live->target, live->launch.pid);

    live->counters = (struct counters){&live->target, .per_cpu = true,
                                       .start_off = watch_starts_off(live->watch),
                                       .opened = connect_counter, .context = live};
    counters_select(&live->counters, options->selection);
    TRY(sampling_plan(&options->sampling, &live->counters, options->watch.quiet));
    TRY(program_filter_init(&live->drain.programs, &live->counters, live->launch.program));
    AUTO_PTR(error_free)
    struct error *no_copier =
        stack_copier_create(&live->counters, &options->sampling, &live->drain.copier);
    TRY(create_rings(live));
    if (live->drain.copier)
        TRY(stack_copier_connect(live->drain.copier, &live->rings, &live->target));
    TRY(open_events(live));
    TRY(live_recording_init(&live->recording, &live->counters, &live->drain.set_by_id,
                            options->command_line));
    stack_copier_describe(&live->recording, &live->counters, no_copier);
    if (options->verbose)
        live_recording_describe(&live->recording, live->rings.sample_size, options->verbose > 1);
    *created = STEAL(live);
    return NULL;
}

void live_destroy(struct live *live)
{
    if (!live)
        return;
    pump_join(&live->pump);
    launch_deinit(&live->launch);
    drain_deinit(&live->drain);
    counters_deinit(&live->counters);
    stack_copier_destroy(live->drain.copier);
    rings_deinit(&live->rings);
    backlog_deinit(&live->backlog);
    recording_deinit(&live->recording);
    target_deinit(&live->target);
    watch_destroy(live->watch);
    free(live);
}

static void describe_processes(struct live *live, struct existing *existing)
{
    AUTO_VEC thread_vec threads = {0};
    target_list_threads(&live->target, &threads);
    for (size_t first = 0, end = 0; first < threads.count; first = end) {
        const struct target_thread *thread = &threads.items[first];
        while (end < threads.count && threads.items[end].pid == thread->pid)
            end++;
        existing_threads(existing, thread, end - first);
        size_t length = existing->records.length;
        /* A main thread that has exited shows no mappings. */
        for (size_t i = first; !live->options.no_existing_mappings && i < MIN(end, first + 2) &&
                               existing->records.length == length;
             i++)
            existing_mappings(existing, thread->pid, threads.items[i].tid);
        drain_pass(&live->drain);
    }
}

/* What was tracked since the events were opened is later than these records, so it goes after. */
static void describe_existing(struct live *live)
{
    const struct counter_set *tracking = &VEC_LAST(&live->counters.sets);
    AUTO(existing_deinit)
    struct existing existing = {tracking->first_id, tracking->attr.mmap_data};
    existing_kernel(&existing, live_samples_kernel(live));
    if (live->target.kind == TARGET_COMMAND)
        existing_name(&existing, live->target.threads.items[0],
                      path_basename(live->launch.program));
    else if (!live->options.no_existing_tasks)
        describe_processes(live, &existing);
    if (live->target.kind == TARGET_CPUS)
        existing_name(&existing, (struct target_thread){0, 0}, "swapper");
    drain_prepend(&live->drain, &existing.records);
}

struct error *live_start(struct live *live)
{
    const struct live_options *options = &live->options;
    describe_existing(live);
    live->pump = (struct pump){&live->drain,
                               live->watch,
                               &live->launch,
                               &live->counters,
                               (options->tick_ms ? options->tick_ms : DEFAULT_TICK_MS) * NS_PER_MS,
                               options->realtime_priority};
    VEC_FOREACH (set, &live->counters.sets)
        live->pump.fills_fast |= set->attr.sample_stack_user && !set->stack_copy_limit;
    return pump_start(&live->pump);
}

void live_stop(struct live *live)
{
    pump_stop(&live->pump);
}

int live_finish(struct live *live)
{
    pump_join(&live->pump);
    return watch_finish(live->watch);
}

bool live_command_exited(const struct live *live)
{
    return live->launch.ended && WIFEXITED(live->launch.wait_status);
}

struct record_source *live_source(struct live *live)
{
    return &live->source;
}

const struct counter_set *live_counter_set(const struct live *live, uint32_t event_index)
{
    uint64_t id = live->recording.events.items[event_index]->ids.items[0];
    return &live->counters.sets.items[map_get(&live->drain.set_by_id, id) - 1];
}

pid_t live_command_pid(const struct live *live)
{
    return live->launch.pid;
}

const struct target *live_target(const struct live *live)
{
    return &live->target;
}

bool live_samples_kernel(const struct live *live)
{
    VEC_FOREACH (set, &live->counters.sets)
        if (set->counters.count && !set->attr.exclude_kernel)
            return true;
    return false;
}

bool live_has_backlog(const struct live *live)
{
    return live->backlog.size > 0;
}

struct live_mark live_last_mark(const struct live *live)
{
    return live->last_mark;
}

bool live_lost_between(struct live *live, uint64_t from, uint64_t to)
{
    return gaps_between(&live->drain.gaps, from, to);
}

struct live_losses live_losses(const struct live *live)
{
    const struct drain *drain = &live->drain;
    return (struct live_losses){drain->lost_in_pmu + drain->lost_in_rings + drain->lost_in_backlog,
                                drain->mishaps, drain->gaps.latest > 0, live->rings.limited};
}

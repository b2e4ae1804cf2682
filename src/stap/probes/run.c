#include "stap/probes/run.h"

#include "base/clock.h"
#include "base/proc.h"
#include "binary/elf/elf_file.h"
#include "profile/pipeline.h"
#include "stap/probes/arming.h"
#include "stap/probes/points.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#define TARGET_CHECK_NS (50 * NS_PER_MS)
#define TIMER_SLICE_NS (10 * NS_PER_MS)

struct stap_run {
    struct stap_session *session;
    struct stap_plan plan;
    struct stap_arming arming;
    struct stap_dispatcher dispatcher;
    uint64_t position, lost, throttles;
    uint64_t end_time; /* of -T over a recording; 0 until that has had a time */
    bool has_begun;
    struct error *error; /* of a callback */
};

static void run_deinit(struct stap_run *run)
{
    /* The scene points into the live recording. */
    scene_deinit(&run->session->scene);
    dispatcher_deinit(&run->dispatcher);
    arming_deinit(&run->arming);
    plan_deinit(&run->plan);
    error_free(run->error);
}

static void set_target(struct stap_run *run, pid_t pid)
{
    struct stap_scene *scene = &run->session->scene;
    scene->target = pid;
    AUTO_VEC int_vec family = {0};
    if (pid)
        VEC_PUSH(&family, pid);
    if (!run->session->recording)
        processes_add_descendants(&family);
    VEC_FOREACH (member, &family)
        scene_process(scene, *member)->is_target = true;
    if (run->session->command)
        scene_process(scene, pid)->parent = scene->own_pid;
}

static void warn_of_unseen_syscalls(const struct stap_run *run)
{
    char **command = run->session->command;
    bool by_name = false;
    for (size_t number = 0; number < SYSCALL_LIMIT; number++)
        by_name |= run->plan.syscalls[false][number] || run->plan.syscalls[true][number];
    if (by_name && command && elf_program_is_32_bit(command[0]))
        notice("warning: %s is a 32-bit program, whose system calls only syscall_any sees",
               command[0]);
}

static struct error *begin(struct stap_run *run, uint64_t time)
{
    warn_of_unseen_syscalls(run);
    struct stap_hit hit = dispatcher_own_hit(&run->dispatcher, time);
    TRY(arming_fetch_moment(&run->arming, &hit));
    run->has_begun = true;
    run->dispatcher.stopped = !stap_run_begin(run->dispatcher.runtime, &hit);
    scene_end_hit(hit.scene);
    out_flush(stap_output(run->dispatcher.runtime));
    if (!run->session->recording)
        dispatcher_start(&run->dispatcher, clock_ns(CLOCK_MONOTONIC));
    return NULL;
}

/* Takes the error. A script that ended itself ends at that moment, and not when we noticed. */
static struct error *end(struct stap_run *run, struct error *error)
{
    if (!run->has_begun)
        return error;
    bool is_now = !run->session->recording && !run->dispatcher.stopped;
    struct stap_hit hit = dispatcher_own_hit(&run->dispatcher, is_now ? clock_ns(CLOCK_MONOTONIC)
                                                                      : run->dispatcher.time);
    struct error *unread = arming_fetch_moment(&run->arming, &hit);
    if (!unread)
        stap_run_end(run->dispatcher.runtime, &hit, error != NULL);
    out_flush(stap_output(run->dispatcher.runtime));
    return error_first(error, unread);
}

static bool has_lost_too_many(const struct stap_run *run)
{
    return run->lost > (uint64_t)run->session->options->limits.skipped;
}

static struct error *judge_losses(const struct stap_run *run)
{
    const char *remedy = run->session->recording
                             ? "record fewer events, or with larger buffers"
                             : "probe less, or enlarge the buffers with -s MEGABYTES";
    if (run->throttles)
        notice("the kernel throttled sampling %" PRIu64 " times, so counts are too low",
               run->throttles);
    if (has_lost_too_many(run))
        return error_new("%" PRIu64 " hits were lost, and the limit is %" PRId64 "\n"
                         "%s; -D MAXSKIPPED=N accepts more",
                         run->lost, run->session->options->limits.skipped, remedy);
    if (run->lost)
        notice("%" PRIu64 " hits were lost, so the results lack them\n%s", run->lost, remedy);
    return NULL;
}

static bool pause_run(struct stap_run *run)
{
    struct out *out = stap_output(run->dispatcher.runtime);
    out_flush(out);
    scene_forget(&run->session->scene);
    return run->dispatcher.stopped || out->failure || run->error || has_lost_too_many(run);
}

static bool target_has_gone(const struct stap_run *run)
{
    struct proc_stat status;
    pid_t pid = run->session->options->pid;
    return pid && (!proc_stat_read(pid, proc_live_thread(pid), &status) || status.state == 'Z');
}

static void count_thread(void *context, int32_t pid, int32_t tid)
{
    struct stap_run *run = context;
    VEC_FOREACH (origin, &run->session->counters)
        if (!run->error && dispatcher_admits(&run->dispatcher, *origin, pid))
            run->error = arming_count_thread(&run->arming, tid, false);
}

/* Live records come in order, so they need none of the pipeline's waiting. */
static void take_block(struct stap_run *run, const struct record_block *block)
{
    struct recorded_system *system = &run->session->scene.system;
    for (size_t offset = 0; offset < block->size && !run->dispatcher.stopped;) {
        const uint8_t *record = block->data + offset;
        struct perf_event_header header = record_header(record);
        offset += header.size;
        if (LIKELY(header.type == PERF_RECORD_SAMPLE)) {
            struct sample sample;
            BUG_UNLESS(sample_decode(system->recording, record, &sample));
            dispatcher_take_sample(&run->dispatcher, &sample, NULL);
            continue;
        }
        struct sideband other;
        BUG_UNLESS(!sideband_decode(system->recording, record, 0, &other));
        history_apply(system->history, &other, run->position++);
        run->throttles += header.type == PERF_RECORD_THROTTLE;
        if (header.type == PERF_RECORD_LOST && !header.misc)
            run->lost += other.lost;
        dispatcher_take_record(&run->dispatcher, &other);
    }
}

static struct error *follow_capture(struct stap_run *run)
{
    struct live_capture *live = run->arming.live;
    struct record_source *source = live_source(live);
    uint64_t next_check = 0;
    for (bool over = false; !over;) {
        struct record_block block = {0};
        TRY(source->next(source, &block, &over));
        take_block(run, &block);
        source->release(source, &block);
        uint64_t settled = live_last_mark(live).time;
        dispatcher_advance(&run->dispatcher, settled);
        over |= pause_run(run);
        if (settled >= next_check) {
            next_check = settled + TARGET_CHECK_NS;
            arming_drop_gone_targets(&run->arming);
            if (run->plan.system_wide && target_has_gone(run))
                live_stop(live);
        }
    }
    return STEAL(run->error);
}

static void tell_other_losses(const struct loss_counts *counts)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec lines = {0};
    struct loss_counts others = *counts;
    others.counts[LOSS_SKIPPED] = 0;
    loss_counts_describe(&others, &arena, &lines);
    VEC_FOREACH (line, &lines)
        notice("%s", *line);
}

static struct error *run_with_events(struct stap_run *run)
{
    struct live_capture *live = run->arming.live;
    set_target(run, run->session->command ? live_command_pid(live) : run->session->options->pid);
    system_begin_recording(&run->session->scene.system, live_source(live)->recording);
    arming_route(&run->arming, &run->dispatcher);
    run->dispatcher.task_began = count_thread;
    TRY(begin(run, clock_ns(CLOCK_MONOTONIC)));
    if (run->dispatcher.stopped)
        return NULL;
    TRY(arming_start(&run->arming));
    struct error *error = follow_capture(run);
    if (run->arming.channel.state)
        run->arming.channel.state->enabled = false;
    run->session->status = live_finish(live);
    /* What was lost after the script ended itself is of no concern. */
    struct live_losses losses = live_losses(live);
    if (!run->dispatcher.stopped)
        run->lost = MAX(run->lost, losses.samples);
    run->lost += arming_missed(&run->arming) + losses.loss_counts.counts[LOSS_SKIPPED];
    tell_other_losses(&losses.loss_counts);
    return error_first(error, judge_losses(run));
}

/* Timers alone need no perf events, and so no permission. */
static struct error *run_without_events(struct stap_run *run)
{
    const struct stap_options *options = run->session->options;
    AUTO_PTR(run_control_destroy) struct run_control *control = NULL;
    AUTO(workload_deinit) struct workload workload = {0};
    struct counters counters = {.target = &(struct target){.kind = TARGET_COMMAND}};
    TRY(run_control_create(&(struct run_control_options){.duration_ns = options->timeout_ns},
                           &control));
    if (run->session->command)
        TRY(workload_init(&workload, run->session->command, NULL, run_control_command_mask(control),
                          false));
    set_target(run, run->session->command ? workload.pid : options->pid);
    TRY(begin(run, clock_ns(CLOCK_MONOTONIC)));
    if (run->dispatcher.stopped)
        return NULL;
    TRY(run_control_begin(control, &workload, &counters));
    uint64_t last = options->timeout_ns ? run->dispatcher.time + options->timeout_ns : UINT64_MAX;
    for (bool over = false; !over;) {
        uint64_t check = options->pid ? clock_ns(CLOCK_MONOTONIC) + TARGET_CHECK_NS : UINT64_MAX;
        over = run_control_wait(control, -1, MIN(run->dispatcher.next_timer, check)) == RUN_ENDED ||
               target_has_gone(run);
        /* Handlers that are slower than their timer fall ever further behind, and must not keep a
         * signal waiting. */
        uint64_t until = MIN(clock_ns(CLOCK_MONOTONIC), last), due = run->dispatcher.next_timer;
        if ((!over || run_control_signal(control)) && until > due)
            until = due + MIN(until - due, TIMER_SLICE_NS);
        dispatcher_advance(&run->dispatcher, until);
        over |= pause_run(run);
    }
    run->session->status = run_control_finish(control);
    return NULL;
}

/* Timers count from a recording's first timed record. Returns whether to go on. */
static bool reach(struct stap_run *run, uint64_t time)
{
    uint64_t timeout = run->session->options->timeout_ns;
    if (UNLIKELY(!run->has_begun))
        run->error = begin(run, time);
    if (UNLIKELY(!run->end_time) && time) {
        dispatcher_start(&run->dispatcher, time);
        run->end_time = timeout ? time + timeout : UINT64_MAX;
    }
    if (UNLIKELY(time > run->end_time)) {
        dispatcher_advance(&run->dispatcher, run->end_time);
        run->dispatcher.stopped = true;
    }
    return !run->dispatcher.stopped;
}

static void take_recorded_sample(void *context, struct pipeline_worker *worker,
                                 const struct sample *sample)
{
    struct stap_run *run = context;
    struct stap_session *session = run->session;
    if (!reach(run, sample->time))
        return;
    if (session->options->target_only && session->scene.target &&
        !scene_process(&session->scene, sample->pid)->is_target)
        dispatcher_advance(&run->dispatcher, sample->time);
    else
        dispatcher_take_sample(&run->dispatcher, sample, worker->resolver);
}

static void take_recorded_other(void *context, struct pipeline_worker *worker,
                                const struct sideband *record)
{
    struct stap_run *run = context;
    uint64_t time = record->time ? record->time : run->session->recording->first_time;
    /* What already ran is described before any time is known, and only handlers need begin. */
    if ((!time && !run->dispatcher.task_sources.count) || reach(run, time))
        dispatcher_take_record(&run->dispatcher, record);
}

static struct error *between_batches(void *context, bool *stop)
{
    *stop = pause_run(context);
    return NULL;
}

static void route_recorded(struct stap_run *run)
{
    const struct recording *recording = run->session->recording;
    struct stap_route *routes = VEC_EXTEND(&run->dispatcher.routes, recording->events.count);
    VEC_FOREACH (source, &run->plan.sources)
        if ((*source)->recorded)
            VEC_PUSH(&routes[(*source)->recorded->index].sources, *source);
    for (int exits = 0; exits < 2; exits++) {
        /* With both kinds of event, each call would be seen twice. */
        bool has_raw = false;
        VEC_FOREACH (event, &recording->events)
            has_raw |= recorded_is_syscall(*event, exits) && (*event)->format->name[0] == 'r';
        VEC_FOREACH (event, &recording->events)
            routes[(*event)->index].has_syscalls[exits] =
                recorded_is_syscall(*event, exits) && has_raw == ((*event)->format->name[0] == 'r');
    }
}

static struct error *run_over_recording(struct stap_run *run)
{
    struct stap_session *session = run->session;
    struct pipeline pipeline = {.source = reader_source(session->reader),
                                .system = &session->scene.system};
    set_target(run, session->options->pid);
    route_recorded(run);
    struct error *error =
        pipeline_run(&pipeline, &(struct pipeline_sink){.order = ORDER_TIME,
                                                        .serial = true,
                                                        .wants_kernel_symbols =
                                                            run->plan.needs & NEEDS_KERNEL_STACK,
                                                        .context = run,
                                                        .sample = take_recorded_sample,
                                                        .record = take_recorded_other,
                                                        .pause = between_batches});
    if (!error)
        reach(run, run->dispatcher.time);
    if (!error && !run->dispatcher.stopped && reader_caveat(session->reader))
        notice("%s", reader_caveat(session->reader));
    run->lost = pipeline_lost(&pipeline.totals);
    run->throttles = pipeline.totals.throttles;
    tell_other_losses(&pipeline.totals.loss_counts);
    return error_first(error, judge_losses(run));
}

struct error *session_run(struct stap_session *session, const stap_handler_vec *handlers,
                          struct stap_runtime *runtime)
{
    AUTO(run_deinit) struct stap_run run = {.session = session};
    pid_t pid = session->options->pid;
    if (pid && !session->recording && kill(pid, 0) != 0 && errno == ESRCH)
        return error_new("there is no process %d", pid);
    TRY(plan_init(&run.plan, session, handlers));
    run.arming.plan = &run.plan;
    run.dispatcher = (struct stap_dispatcher){
        .plan = &run.plan, .runtime = runtime, .context = &run, .next_timer = UINT64_MAX};
    VEC_FOREACH (source, &run.plan.sources)
        if ((*source)->kind == ORIGIN_TASK)
            VEC_PUSH(&run.dispatcher.task_sources, *source);
    if (session->recording)
        return end(&run, run_over_recording(&run));
    TRY(arming_init(&run.arming, &run.plan));
    return end(&run, run.plan.has_events ? run_with_events(&run) : run_without_events(&run));
}

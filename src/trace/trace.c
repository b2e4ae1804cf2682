#include "trace/trace.h"

#include "base/clock.h"
#include "perfdata/output_file.h"
#include "trace/syscall_strings.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    TICK_MS = 10
};

static void report_gaps(const struct pipeline_totals *totals)
{
    if (pipeline_lost(totals))
        notice("%" PRIu64 " events were lost, because they came faster than they could be read\n"
               "select fewer with --filter, or enlarge the buffers with -m",
               pipeline_lost(totals));
    if (totals->throttles)
        notice("the kernel throttled sampling %" PRIu64 " times, so counts are too low\n"
               "sample less often with -c or -F",
               totals->throttles);
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec loss_counts = {0};
    loss_counts_describe(&totals->loss_counts, &arena, &loss_counts);
    VEC_FOREACH (loss_kind, &loss_counts)
        notice("%s", *loss_kind);
}

static void explain_silence(const struct event_list *list)
{
    VEC_FOREACH (event, &list->events) {
        if (event->default_period && !event->params.period && !event->params.freq) {
            notice("there were no hits: %s is sampled once in %" PRIu64 " events\n"
                   "add .sample(1) to see each one",
                   event->name, event->default_period);
            return;
        }
    }
}

/* We test every hit ourselves, so a filter that the kernel refuses costs only time. Entries of
 * functions are never filtered there: an exit could then pair with an earlier call's entry. */
static void filter_in_kernel(const struct decoded_event *event, const struct syscall_set *syscalls,
                             const struct counter_set *set, int verbose)
{
    AUTO(out_deinit) struct out filter = {0};
    if (event->use.role == ROLE_HIT)
        predicate_for_kernel(event->use.filter, &event->fields.type, &filter);
    else if (event->use.role == ROLE_SYSCALL_ENTRY || event->use.role == ROLE_SYSCALL_EXIT)
        syscall_set_filter(syscalls, &filter);
    bool accepted = filter.length;
    VEC_FOREACH (counter, &set->counters)
        accepted =
            accepted && ioctl(counter->fd, PERF_EVENT_IOC_SET_FILTER, out_peek(&filter)) == 0;
    if (verbose && accepted)
        notice("the kernel filters %s by: %s", event->use.label, out_peek(&filter));
}

static struct error *follow(struct trace_options *options, const struct trace_plan *plan,
                            struct query *query, int *status)
{
    TRY(output_refuse_recording(options->output));
    AUTO_PTR(live_destroy) struct live_capture *live = NULL;
    TRY(live_create(&options->live, &live));
    struct record_source *source = live_source(live);
    size_t count = source->recording->events.count;
    AUTO_FREE struct event_use *uses = NEW_ARRAY(struct event_use, count);
    for (uint32_t i = 0; i < count; i++)
        for (size_t j = 0; j < plan->events.count; j++)
            if (live_counter_set(live, i)->event ==
                &options->live.selection->events.events.items[j])
                uses[i] = plan->events.items[j];
    AUTO(decoder_deinit) struct decoder decoder;
    /* Printing our own system calls would make more of them, without end. */
    TRY(decoder_init(&decoder, &(struct decoder_options){.recording = source->recording,
                                                         .uses = uses,
                                                         .syscalls = &plan->syscalls,
                                                         .losses = live_lost_intervals(live),
                                                         .ignored_pid = getpid(),
                                                         .query = query}));
    AUTO_PTR(syscall_strings_destroy) struct syscall_strings *strings = NULL;
    for (uint32_t i = 0; i < count; i++) {
        const struct counter_set *set = live_counter_set(live, i);
        filter_in_kernel(&decoder.events.items[i], &plan->syscalls, set, options->live.verbose);
        if (uses[i].role == ROLE_SYSCALL_ENTRY &&
            (!query->summary.query.per_thread || query->shows_hits || uses[i].filter))
            strings = syscall_strings_create(&decoder.types, set);
    }
    decoder.syscalls.strings.refill = strings ? syscall_strings_drain : NULL;
    decoder.syscalls.strings.source = strings;
    TRY(out_open(&query->out, options->output));

    AUTO(system_deinit) struct recorded_system system;
    system_init(&system,
                &(struct catalog_options){.vmlinux = options->probe.vmlinux,
                                          .verbose = options->live.verbose},
                SAME_SYMBOL);
    struct pipeline pipeline = {.source = source, .system = &system};
    query_start(query, clock_ns(CLOCK_MONOTONIC));
    TRY(live_start(live));
    struct error *error = decoder_run(&decoder, &pipeline);
    *status = live_finish(live);
    if (decoder.doubtful_calls && !options->live.run_control.quiet)
        notice("%" PRIu64 " calls were left out, because events were lost while they ran",
               decoder.doubtful_calls);
    error = error_first(error, query_finish(query, clock_ns(CLOCK_MONOTONIC)));
    report_gaps(&pipeline.totals);
    const struct sampling_options *sampling = &options->live.sampling;
    if (!pipeline.totals.samples && !sampling->period && !sampling->frequency)
        explain_silence(&options->live.selection->events);
    return error;
}

static struct error *choose_sampling(struct trace_options *options, const struct query *query,
                                     const struct trace_plan *plan)
{
    struct live_options *live = &options->live;
    struct call_graph *call_graph = &live->sampling.call_graph;
    bool by_stack = query_has_key(query, KEY_STACK);
    if (by_stack && call_graph->mode == CALL_GRAPH_NONE)
        return error_usage("--by stack needs stacks, which --call-graph turns off");
    if (!call_graph->mode && (by_stack || (plan->has_latency && options->query.slower_than)))
        call_graph->mode = CALL_GRAPH_DWARF;
    live->sampling.sample_type |= PERF_SAMPLE_CPU;
    live->sampling.has_clock = true;
    live->sampling.clock = CLOCK_MONOTONIC;
    live->tick_ms = TICK_MS;
    live->stdout_to_stderr =
        options->query.json && (!options->output || text_equals(options->output, "-"));
    return NULL;
}

struct error *trace_run(struct trace_options *options, int *status)
{
    struct live_options *live = &options->live;
    AUTO(target_deinit) struct target target = {0};
    TRY(target_init(&target, live->selection, live->command[0] != NULL));
    AUTO_VEC int_vec pids = {0};
    VEC_FOREACH (thread, &target.threads)
        if (!pids.count || VEC_LAST(&pids) != thread->pid)
            VEC_PUSH(&pids, thread->pid);
    struct probe_targets subjects = {
        .command = live->command[0], .pids = pids.items, .pid_count = pids.count};
    options->probe.marks_reals = true;
    AUTO_PTR(temporary_probes_destroy)
    struct temporary_probes *probes = temporary_probes_create(&options->probe, &subjects);

    AUTO(trace_plan_deinit) struct trace_plan plan = {0};
    TRY(trace_plan_init(&plan, &options->requests, options->all_syscalls, probes, live));
    AUTO(query_deinit) struct query query = {0};
    TRY(query_init(&query, &options->query, plan.has_latency));
    TRY(choose_sampling(options, &query, &plan));
    return follow(options, &plan, &query, status);
}

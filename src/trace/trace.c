#include "trace/trace.h"

#include "base/clock.h"
#include "perfdata/count_note.h"
#include "perfdata/reader.h"
#include "query/recorded_losses.h"
#include "runtime/launch.h"
#include "trace/stored.h"
#include "trace/syscall_strings.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    TICK_MS = 10
};

static void report_gaps(const struct decoder *decoder, const struct pipeline_totals *totals,
                        bool quiet)
{
    AUTO(out_deinit) struct out untimed = {0}; /* those that no summary has shown */
    untimed_calls_describe(&decoder->options.query->untimed, "", &untimed);
    if (untimed.length && !quiet)
        notice("%.*s", (int)untimed.length - 1, untimed.data);
    if (pipeline_lost(totals))
        notice("%" PRIu64 " events were lost, because they came faster than they could be read\n"
               "%s, or enlarge the buffers with -m",
               pipeline_lost(totals),
               decoder->options.recording->origin.live ? "select fewer with --filter"
                                                       : "record fewer");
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

static struct error *open_output(const struct trace_options *options, struct query *query)
{
    if (options->output || !options->to_stderr)
        return out_open(&query->out, options->output);
    query->out = out_to_fd(STDERR_FILENO);
    return NULL;
}

static struct error *follow(struct trace_options *options, const struct trace_plan *plan,
                            struct query *query, int *status)
{
    AUTO(runtime_launch_deinit) struct runtime_launch launch = {0};
    AUTO_PTR(live_destroy) struct live_capture *live = NULL;
    options->live.hit_fetches = temporary_probes_hit_fetches(plan->probes);
    TRY(runtime_launch_create_live(&launch, &options->live, &live));
    struct record_source *source = live_source(live);
    size_t count = source->recording->events.count;
    AUTO_FREE struct event_use *uses = NEW_ARRAY(struct event_use, count);
    for (uint32_t i = 0; i < count; i++)
        uses[i] = trace_plan_use(plan, live, i);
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
        trace_plan_filter_in_kernel(plan, &uses[i], &decoder.events.items[i].fields.type, set,
                                    options->live.verbose);
        if (uses[i].role == ROLE_SYSCALL_ENTRY && decoder.syscalls.wants_arguments)
            strings = syscall_strings_create(&decoder.types, set, decoder.syscalls.wants_paths);
    }
    decoder.syscalls.strings.refill = strings ? syscall_strings_drain : NULL;
    decoder.syscalls.strings.source = strings;
    TRY(open_output(options, query));

    AUTO(system_deinit) struct recorded_system system;
    system_init(&system, &options->names, SAME_SYMBOL);
    struct pipeline pipeline = {.source = source, .system = &system};
    query_start(query, clock_ns(CLOCK_MONOTONIC));
    TRY(live_start(live));
    struct error *error = decoder_run(&decoder, &pipeline);
    *status = live_finish(live);
    error = error_first(error, query_finish(query, clock_ns(CLOCK_MONOTONIC)));
    report_gaps(&decoder, &pipeline.totals, options->live.run_control.quiet);
    const struct sampling_options *sampling = &options->live.sampling;
    if (!pipeline.totals.samples && !sampling->period && !sampling->frequency)
        explain_silence(&options->live.selection->events);
    return live_abort(live, error);
}

static struct error *choose_sampling(struct trace_options *options, const struct query *query,
                                     bool has_latency)
{
    struct live_options *live = &options->live;
    struct call_graph *call_graph = &live->sampling.call_graph;
    bool by_stack = query_has_key(query, KEY_STACK);
    if (by_stack && call_graph->mode == CALL_GRAPH_NONE)
        return error_usage("--by stack needs stacks, which --call-graph turns off");
    bool limits_stacks = options->query.min_stack || options->query.max_stack;
    if (!call_graph->mode &&
        (by_stack || limits_stacks || (has_latency && options->query.slower_than)))
        call_graph->mode = CALL_GRAPH_DWARF;
    options->plan.probe.addresses_unused =
        (!call_graph->mode || call_graph->mode == CALL_GRAPH_NONE) &&
        !query_has_key(query, KEY_SYM);

    live->sampling.has_clock = true;
    live->sampling.clock = CLOCK_MONOTONIC;
    live->tick_ms = TICK_MS;
    live->stdout_to_stderr = (options->query.json || !options->query.view->hit) &&
                             (!options->output || text_equals(options->output, "-"));
    return NULL;
}

struct error *trace_run(struct trace_options *options, int *status)
{
    bool has_latency = false;
    VEC_FOREACH (request, &options->plan.requests)
        has_latency |= request->kind == REQUEST_LATENCY;
    AUTO(trace_plan_deinit) struct trace_plan plan = {0};
    options->plan.wants_results = query_options_name_result(&options->query);
    AUTO(query_deinit) struct query query = {0};
    TRY(query_init(&query, &options->query, has_latency));
    TRY(choose_sampling(options, &query, has_latency));
    TRY(trace_plan_init(&plan, &options->plan, &options->live));
    return follow(options, &plan, &query, status);
}

struct error *trace_read(const struct trace_options *options, const char *path)
{
    bool quiet = options->live.run_control.quiet;
    TRY(catalog_check_options(&options->names));
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    TRY(reader_open(path, &reader));
    struct record_source *source = reader_source(reader);
    TRY(recording_refuse_counts(source->recording));
    AUTO(trace_plan_deinit) struct trace_plan plan = {0};
    TRY(trace_plan_select(&plan, &options->plan, source->recording));
    AUTO(query_deinit) struct query query = {0};
    TRY(query_init(&query, &options->query, plan.has_latency));
    AUTO(recorded_losses_deinit) struct recorded_losses losses = {0};
    AUTO(decoder_deinit) struct decoder decoder;
    struct error *error =
        decoder_init(&decoder, &(struct decoder_options){.recording = source->recording,
                                                         .uses = plan.events.items,
                                                         .syscalls = &plan.syscalls,
                                                         .losses = &losses.intervals,
                                                         .query = &query});
    const struct syscall_table *table = &decoder.syscalls.table;
    if (table->types.count && !table->recorded && !table->tracefs &&
        decoder.syscalls.wants_arguments && !quiet)
        notice("the arguments of system calls are arg0 to arg5: %s does not describe them, and "
               "tracefs cannot be read",
               source->recording->name);
    TRY(error);
    TRY(open_output(options, &query));
    if ((plan.has_syscalls || plan.has_latency) && !stored_has_notes(source->recording))
        source = recorded_losses_find(&losses, path, source);

    AUTO(system_deinit) struct recorded_system system;
    system_init(&system, &options->names, SAME_SYMBOL);
    struct pipeline pipeline = {.source = source, .system = &system};
    error = decoder_run(&decoder, &pipeline);
    error = error_first(error, query_finish(&query, decoder.time));
    report_gaps(&decoder, &pipeline.totals, quiet);
    if (!error && !query_is_full(&query) && reader_caveat(reader))
        notice("%s", reader_caveat(reader));
    return error;
}

#include "trace/trace.h"

#include "base/clock.h"
#include "perfdata/output_file.h"
#include "profile/pipeline.h"
#include "trace/decoder.h"

#include <inttypes.h>

enum {
    TICK_MS = 10,
    /* An interval without later hits is closed once its own must have arrived. */
    SETTLING_MS = 100,
};

struct tracing {
    struct pipeline pipeline;
    struct decoder *decoder;
    struct trace_query *trace_query;
    struct out *out;
    uint64_t samples_at_pause;
};

static void take_sample(void *context, struct pipeline_worker *worker, const struct sample *sample)
{
    struct tracing *tracing = context;
    trace_query_advance(tracing->trace_query, sample->time);
    decoder_take_sample(tracing->decoder, sample, worker->resolver);
}

static void take_record(void *context, struct pipeline_worker *worker,
                        const struct sideband *record)
{
    decoder_take_record(((struct tracing *)context)->decoder, record);
}

static struct error *between_batches(void *context, bool *stop)
{
    struct tracing *tracing = context;
    const struct pipeline_totals *totals = &tracing->pipeline.totals;
    tracing->trace_query->lost = pipeline_lost(totals);
    if (totals->samples == tracing->samples_at_pause)
        trace_query_advance(tracing->trace_query,
                            clock_ns(CLOCK_MONOTONIC) - SETTLING_MS * NS_PER_MS);
    tracing->samples_at_pause = totals->samples;
    decoder_expire(tracing->decoder);
    out_flush(tracing->out);
    *stop = trace_query_is_full(tracing->trace_query) || tracing->out->failure;
    return NULL;
}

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

static struct error *follow(struct trace_options *options, const struct trace_plan *plan,
                            struct trace_query *trace_query, int *status)
{
    TRY(output_refuse_recording(options->output));
    AUTO_PTR(live_destroy) struct live_capture *live = NULL;
    TRY(live_create(&options->live, &live));
    AUTO_PTR(decoder_destroy) struct decoder *decoder = NULL;
    TRY(decoder_create(plan, &options->live, live, trace_query, &decoder));
    AUTO(out_deinit) struct out out = {0};
    TRY(out_open(&out, options->output));

    struct record_source *source = live_source(live);
    AUTO(system_deinit) struct recorded_system system;
    system_init(&system,
                &(struct catalog_options){.vmlinux = options->probe.vmlinux,
                                          .verbose = options->live.verbose},
                SAME_SYMBOL);
    struct tracing tracing = {.pipeline = {.source = source, .system = &system},
                              .decoder = decoder,
                              .trace_query = trace_query,
                              .out = &out};
    trace_query_start(trace_query, &out, system.locations, decoder_has_stacks(decoder));
    TRY(live_start(live));
    struct error *error =
        pipeline_run(&tracing.pipeline, &(struct pipeline_sink){.order = ORDER_TIME,
                                                                .serial = true,
                                                                .context = &tracing,
                                                                .sample = take_sample,
                                                                .record = take_record,
                                                                .pause = between_batches});
    *status = live_finish(live);
    decoder_finish(decoder);
    trace_query_finish(trace_query);
    error = error_first(error, out_finish(&out));
    report_gaps(&tracing.pipeline.totals);
    const struct sampling_options *sampling = &options->live.sampling;
    if (!tracing.pipeline.totals.samples && !sampling->period && !sampling->frequency)
        explain_silence(&options->live.selection->events);
    return error;
}

static struct error *choose_sampling(struct trace_options *options,
                                     const struct trace_query *trace_query,
                                     const struct trace_plan *plan)
{
    struct live_options *live = &options->live;
    struct call_graph *call_graph = &live->sampling.call_graph;
    bool by_stack = trace_query_has_key(trace_query, KEY_STACK);
    if (by_stack && call_graph->mode == CALL_GRAPH_NONE)
        return error_usage("--by stack needs stacks, which --call-graph turns off");
    if (!call_graph->mode && (by_stack || (plan->has_latency && options->trace_query.slower_than)))
        call_graph->mode = CALL_GRAPH_DWARF;
    live->sampling.sample_type |= PERF_SAMPLE_CPU;
    live->sampling.has_clock = true;
    live->sampling.clock = CLOCK_MONOTONIC;
    live->tick_ms = TICK_MS;
    live->stdout_to_stderr =
        options->trace_query.json && (!options->output || text_equals(options->output, "-"));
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
    AUTO(trace_query_deinit) struct trace_query trace_query = {0};
    TRY(trace_query_init(&trace_query, &options->trace_query, plan.has_latency));
    TRY(choose_sampling(options, &trace_query, &plan));
    return follow(options, &plan, &trace_query, status);
}

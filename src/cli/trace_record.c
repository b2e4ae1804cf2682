#include "cli/trace_record.h"

#include "cli/record.h"
#include "cli/trace_options.h"
#include "trace/trace.h"

struct trace_record_settings {
    struct plan_options plan;
    struct record_settings record;
};

#define SETTINGS struct trace_record_settings
static const struct option record_options[] = {
    {OPTIONS_OF(plan, trace_plan_options)},
    {OPTIONS_OF(plan, plan_force_option)},
    {OPTION(CUSTOM, 0, "filter", plan.requests), "FILTER",
     "a filter for the tracepoints of the last -e or --probe", .parse = plan_filter_parse},
    {OPTIONS_OF(record, recording_options)},
    {0},
};

static struct error *record(struct trace_record_settings *settings, struct recorder_result *result)
{
    struct recorder_options recorder = settings->record.recorder;
    if (recorder.no_time)
        return error_usage("a trace needs the times that --no-timestamp leaves out");
    AUTO(trace_plan_deinit) struct trace_plan plan = {0};
    settings->plan.stores = true;
    TRY(trace_plan_init(&plan, &settings->plan, &recorder.live));
    recorder.trace_plan = &plan;
    return settings->record.dry_run ? NULL : recorder_run(&recorder, result);
}

static struct error *run_record(void *context, struct invocation *invocation)
{
    struct trace_record_settings *settings = context;
    struct recorder_result result = {0};
    record_settings_apply(&settings->record, invocation);
    TRY(record(settings, &result));
    if (result.by_signal)
        exit_if_interrupted(result.status);
    invocation->status = result.status;
    return NULL;
}

const struct command trace_record_command = {
    .name = "trace record",
    .summary = "record system calls, probes and calls, for 'sonde trace -i'",
    .usage = "[OPTIONS] [--] [COMMAND [ARGUMENT...]]",
    .description = "Records what 'sonde trace' would show, with the options of 'sonde record'. "
                   "Events named by -e are recorded beside the system calls. With --probe or "
                   "--latency, system calls are recorded only on request.",
    .examples = "# every system call of a build, with its paths\n"
                "sonde trace record -- make\n"
                "# the calls of a function, with their durations and stacks\n"
                "sonde trace record --latency 'handle kind' -g -p 1234 -- sleep 10",
    .options = record_options,
    .lacks = RECORDING_LACKS("--exclude-perf"),
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct trace_record_settings),
    .run = run_record,
};

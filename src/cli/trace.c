#include "trace/trace.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/capture_options.h"
#include "cli/input.h"
#include "cli/record.h"
#include "view/text/evlist.h"
#include "view/trace/trace_view.h"

#include <strings.h>

struct trace_settings {
    struct trace_options trace;
    struct capture_selection selection;
    bool no_inherit;
    bool always_so; /* takes the options that ask for what is done anyway */
    string_vec inputs;
    const char *format;
};

struct trace_record_settings {
    struct plan_options plan;
    struct record_settings record;
};

static struct error *add_request(request_vec *requests, enum request_kind kind, const char *text)
{
    VEC_PUSH(requests, (struct trace_request){.kind = kind, .text = text});
    return NULL;
}

static struct error *parse_events(void *requests, const char *text)
{
    return add_request(requests, REQUEST_EVENTS, text);
}

static struct error *parse_probe(void *requests, const char *text)
{
    return add_request(requests, REQUEST_PROBE, text);
}

static struct error *parse_latency(void *requests, const char *text)
{
    return add_request(requests, REQUEST_LATENCY, text);
}

/* --until and --match belong to the --latency before them. */
static struct error *extend_latency(request_vec *requests, const char *text, bool is_end)
{
    for (size_t i = requests->count; i--;) {
        struct trace_request *request = &requests->items[i];
        const char **part = is_end ? &request->until : &request->match;
        if (request->kind != REQUEST_LATENCY)
            continue;
        if (*part)
            break;
        *part = text;
        return NULL;
    }
    return error_usage("each needs a --latency of its own before it");
}

static struct error *parse_until(void *requests, const char *text)
{
    return extend_latency(requests, text, true);
}

static struct error *parse_match(void *requests, const char *text)
{
    return extend_latency(requests, text, false);
}

static struct error *parse_limit(void *field, const char *text)
{
    uint64_t *limit = field;
    if (!parse_u64(text, limit))
        return error_usage("expected a number of rows, or 0 for all, not '%s'", text);
    *limit = *limit ? *limit : UINT64_MAX;
    return NULL;
}

static struct error *parse_summary_mode(void *joins_threads, const char *text)
{
    *(bool *)joins_threads = strcasecmp(text, "total") == 0;
    if (*(bool *)joins_threads || strcasecmp(text, "thread") == 0)
        return NULL;
    struct error *error = error_usage("expected thread or total, not '%s'", text);
    return strcasecmp(text, "cgroup") == 0 ? error_hint(error, "the nearest is: --cgroup NAME")
                                           : error;
}

static struct error *parse_filter(void *requests, const char *text)
{
    return add_request(requests, REQUEST_FILTER, text);
}

static void add_faults(request_vec *requests, enum request_kind kind)
{
    VEC_FOREACH (request, requests)
        if (request->kind == kind)
            return;
    VEC_PUSH(requests, (struct trace_request){.kind = kind});
}

static struct error *parse_faults(void *requests, const char *text)
{
    text += *text == '=';
    bool all = !strcasecmp(text, "all"), minor = !strcasecmp(text, "min");
    if (!all && !minor && strcasecmp(text, "maj") != 0)
        return error_usage("expected all, min or maj, not '%s'", text);
    if (all || minor)
        add_faults(requests, REQUEST_MINOR_FAULTS);
    if (!minor)
        add_faults(requests, REQUEST_MAJOR_FAULTS);
    return NULL;
}

static struct error *parse_cgroups(void *requests, const char *text)
{
    return add_request(requests, REQUEST_CGROUPS, text);
}

static struct error *parse_time(const char *text, uint64_t unit, uint64_t least, uint64_t *ns)
{
    if (!parse_duration(text, unit, ns) || *ns > INT64_MAX)
        return error_usage("expected a time such as 500us, 5ms or 2s, not '%s'", text);
    return *ns < least ? error_usage("'%s' is too short", text) : NULL;
}

static struct error *parse_threshold(void *field, const char *text)
{
    uint64_t *ns = field;
    TRY(parse_time(text, NS_PER_MS, 0, ns));
    *ns = MAX(*ns, 1);
    return NULL;
}

static struct error *parse_interval(void *ns, const char *text)
{
    return parse_time(text, NS_PER_MS, NS_PER_MS, ns);
}

static struct error *parse_run_time(void *ns, const char *text)
{
    return parse_time(text, NS_PER_S, 1, ns);
}

static void release_plan(void *plan)
{
    VEC_FREE(&((struct plan_options *)plan)->requests);
}

#define SETTINGS struct plan_options
static const struct option plan_options[] = {
    {OPTION(CUSTOM, 'e', "event", requests), "EVENTS",
     "trace these events or system calls; !NAME,... leaves system calls out",
     .parse = parse_events},
    {OPTION(CUSTOM, 0, "expr", requests), "EVENTS", NULL, .parse = parse_events},
    {OPTION(CUSTOM, 0, "probe", requests), "SPEC", "trace a probe, written as for 'sonde probe'",
     .parse = parse_probe},
    {OPTION(CUSTOM, 0, "latency", requests), "'FUNC [ARG...]'", "time the calls of a function",
     .parse = parse_latency},
    {OPTION(CUSTOM, 0, "until", requests), "END",
     "time from the probe, marker or tracepoint of --latency to this one", .parse = parse_until},
    {OPTION(CUSTOM, 0, "match", requests), "FIELD",
     "with --until, pair by a shared field, or by pid or cpu (default: tid)", .parse = parse_match},
    {OPTION(FLAG, 0, "nested", nested), NULL,
     "with --until, let spans lie inside each other: an end closes the latest that is open"},
    {OPTION(STRING, 'x', "exec", probe.exec), "PATH",
     "the program or library to probe (default: the target and its libraries, then the kernel)"},
    {OPTION(STRING, 0, "module", probe.module), "MODULE", "the kernel module to probe"},
    {OPTION(INT, 0, "max-probes", probe.max_probes), "N",
     "the most sites that one spec may have (default 128)"},
    {OPTION(CUSTOM, 0, "pf", requests), "KIND",
     "trace page faults, with the mappings that they touch: maj (the default), min or all",
     VALUE_IF_PRESENT, "maj", parse_faults},
    {OPTION(FLAG, 0, "syscalls", all_syscalls), NULL,
     "trace all system calls as well as the events named"},
    {.release = release_plan},
};

static const struct option force_option[] = {
    {OPTION(FLAG, 'f', "force", probe.force), NULL, "add probes that may harm the program"},
    {0},
};
#undef SETTINGS

#define SETTINGS struct trace_settings
static const struct option shared_options[] = {
    {OPTIONS_OF(trace.plan, plan_options)},
    {OPTION(STRING, 'k', "vmlinux", trace.plan.probe.vmlinux), "FILE", "the kernel's debug file"},
    {OPTION(STRINGS, 'i', "input", inputs), "FILE",
     "answer from a recording, or from standard input for -"},
    {OPTION(STRING, 0, "symfs", trace.names.symfs), "DIR", "with -i, look for binaries under DIR"},
    {OPTION(CUSTOM, 0, "frames", trace.names.frames), "KIND", FRAMES_HELP, .parse = frames_parse},
    {OPTION(STRING, 0, "kallsyms", trace.names.kallsyms), "FILE",
     "take the kernel's symbols from FILE"},
    {OPTION(CUSTOM, 0, "filter", trace.plan.requests), "EXPR",
     "keep the hits that pass, of the events named since the last filter", .parse = parse_filter},
    {OPTION(FLAG, 0, "failure", trace.query.only_failures), NULL,
     "keep only the system calls that fail"},
    {OPTION(STRINGS, 0, "by", trace.query.by), "KEY,...",
     "count by comm, pid, tid, cpu, event, sym, dso, srcline, stack, path or any field"},
    {OPTION(STRING, 0, "sum", trace.query.sum), "FIELD", "add up a field"},
    {OPTION(STRING, 0, "hist", trace.query.hist), "FIELD", "draw a field's distribution"},
    {OPTION(CUSTOM, 0, "limit", trace.query.limit), "N",
     "show the top N rows of a summary, or 0 for all (default 20, and all in JSON)",
     .parse = parse_limit},
    {OPTION(STRING, 0, "format", format), "FORMAT",
     "write a summary --by stack as a flame graph: svg or folded (default: by the name of -o)"},
    {OPTION(CUSTOM, 0, "slower-than", trace.query.slower_than), "TIME",
     "print the calls that take longer (in ms unless a unit is given)", .parse = parse_threshold},
    {OPTION(FLAG, 's', "summary", trace.query.per_thread), NULL,
     "summarise each thread's system calls"},
    {OPTION(FLAG, 'S', "with-summary", trace.query.with_hits), NULL,
     "print the system calls, then that summary"},
    {OPTION(CUSTOM, 0, "summary-mode", trace.query.joins_threads), "MODE",
     "give that summary for each thread (the default), or as one total",
     .parse = parse_summary_mode},
    {OPTION(FLAG, 0, "bpf-summary", always_so), NULL, "changes nothing: the figures are the same"},
    {OPTION(FLAG, 0, "sort-events", always_so), NULL, "print in the order of time, as always"},
    {OPTION(FLAG, 0, "no-comm", trace.query.hides_comm), NULL,
     "show a thread's id without its name"},
    {OPTION(CUSTOM, 'I', "interval", trace.query.interval), "MS",
     "print and reset the counts every MS milliseconds", .parse = parse_interval},
    {OPTION(U64, 0, "max-events", trace.query.max_events), "N", "end after N hits"},
    {OPTION(FLAG, 'T', "time", trace.query.clock_times), NULL,
     "show times by the monotonic clock, not since the start"},
    {OPTION(FLAG, 0, "json", trace.query.json), NULL, "print JSON, one object to a line"},
    {OPTION(STRING, 'o', "output", trace.output), "FILE", "write to FILE, not to standard output"},
    {OPTIONS_OF(selection, target_options)},
    {OPTIONS_OF(trace.live.sampling, rate_and_stack_options)},
    {OPTION(CUSTOM, 0, "max-stack", trace.query.max_stack), "N",
     "keep the innermost N frames of each stack; implies -g", .parse = stack_depth_option},
    {OPTION(CUSTOM, 0, "min-stack", trace.query.min_stack), "N",
     "keep the hits whose stacks have N frames or more; implies -g", .parse = stack_depth_option},
    {OPTIONS_OF(trace.live.run_control, control_options)},
    {OPTION(CUSTOM, 'm', "mmap-pages", trace.live.ring_size), "SIZE",
     "each CPU's ring, in pages or with a unit", .parse = ring_size_option},
    {OPTION(FLAG, 0, "no-inherit", no_inherit), NULL, "do not follow new threads and processes"},
    {OPTION(FLAG, 'q', "quiet", trace.live.run_control.quiet), NULL,
     "print no notices but of losses"},
    {OPTION(COUNT, 'v', "verbose", trace.live.verbose), NULL,
     "show what is opened, and what the kernel filters"},
    {0},
};

static const struct option options[] = {
    {OPTION_GROUP, .group = shared_options},
    {OPTION(CUSTOM, 0, "duration", trace.live.run_control.duration_ns), "TIME",
     "end after this long (in seconds unless a unit is given)", .parse = parse_run_time},
    {OPTIONS_OF(trace.plan, force_option)},
    {0},
};

/* These come first, and so take their letters and names from the shared ones. */
static const struct option perf_options[] = {
    {OPTION(CUSTOM, 'F', NULL, trace.plan.requests), "KIND", "the same as --pf", VALUE_IF_PRESENT,
     "maj", parse_faults},
    {OPTION(CUSTOM, 0, "duration", trace.query.slower_than), "MS", "the same as --slower-than",
     .parse = parse_threshold},
    {OPTION(CUSTOM, 'G', "cgroup", trace.plan.requests), "NAMES", .parse = parse_cgroups},
    {OPTION(FLAG, 'f', "force", trace.names.force), NULL, "use other users' JIT maps"},
    {OPTION_GROUP, .group = shared_options},
    {0},
};
#undef SETTINGS

#define SETTINGS struct trace_record_settings
static const struct option record_options[] = {
    {OPTIONS_OF(plan, plan_options)},
    {OPTIONS_OF(plan, force_option)},
    {OPTION(CUSTOM, 0, "filter", plan.requests), "FILTER",
     "a filter for the tracepoints of the last -e or --probe", .parse = parse_filter},
    {OPTIONS_OF(record, recording_options)},
    {0},
};

static struct error *refuse_live_options(const struct trace_settings *settings,
                                         const struct invocation *invocation)
{
    const struct capture_selection *target = &settings->selection;
    const struct live_options *live = &settings->trace.live;
    const struct probe_options *probe = &settings->trace.plan.probe;
    if (invocation->argument_count || target->pids.count || target->tids.count || target->user ||
        target->all_cpus || target->cpus || target->in_cgroup)
        return error_usage("-i takes the place of a command or a target; keep to some threads or "
                           "CPUs with a filter, such as --filter 'pid == 1234'");
    if (live->sampling.frequency || live->sampling.period || live->sampling.call_graph.mode ||
        live->run_control.delay || live->run_control.control || live->run_control.duration_ns ||
        live->ring_size || settings->no_inherit || probe->exec || probe->module ||
        probe->max_probes)
        return error_usage(
            "-F, -c, -g, -m, -D, -x, --duration and their like say how to trace, and "
            "cannot change a recording; stacks are shown if it has them");
    return NULL;
}

static struct error *choose_view(const char *format, const char *output,
                                 struct query_options *query)
{
    const char *suffix = output && !query->json ? strrchr(output, '.') : NULL;
    const char *name = suffix && !format ? suffix + 1 : format;
    query->view = query->json ? &trace_json_view : &trace_text_view;
    if (name && strcasecmp(name, "svg") == 0)
        query->view = &trace_flame_graph_view;
    else if (name && strcasecmp(name, "folded") == 0)
        query->view = &trace_folded_view;
    else if (format)
        return error_usage("unknown format '%s'; choose svg or folded", format);
    if (!query->view->hit && (query->json || query->limit))
        return error_usage("a flame graph has every stack, and takes neither --json nor --limit");
    return NULL;
}

static struct error *run(void *context, struct invocation *invocation)
{
    struct trace_settings *settings = context;
    struct trace_options *trace = &settings->trace;
    TRY(choose_view(settings->format, trace->output, &trace->query));
    trace->names.vmlinux = trace->plan.probe.vmlinux;
    trace->names.verbose = trace->live.verbose;
    if (settings->inputs.count > 1)
        return error_usage("a trace answers from one recording; give -i once");
    if (settings->inputs.count) {
        TRY(refuse_live_options(settings, invocation));
        trace->names.force |= trace->plan.probe.force;
        return trace_read(trace, settings->inputs.items[0]);
    }
    if (trace->names.symfs)
        return error_usage("--symfs is for a recording; give -i");
    trace->live.selection = &settings->selection;
    trace->live.command = invocation->arguments;
    trace->live.describe = evlist_describe_live;
    trace->live.sampling.inherit = settings->no_inherit ? CHOICE_NO : CHOICE_UNSET;
    return trace_run(trace, &invocation->status);
}

static struct error *run_as_perf(void *context, struct invocation *invocation)
{
    struct trace_settings *settings = context;
    struct trace_options *trace = &settings->trace;
    trace->plan.filters_last = true;
    trace->to_stderr = !trace->query.json && !settings->format;
    /* The threshold chooses among the lines, and -s prints none. */
    if (trace->query.per_thread && !trace->query.with_hits)
        trace->query.slower_than = 0;
    return run(context, invocation);
}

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

static const struct command record_subcommand = {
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

static const char lacks[] =
    "--tool_stats --sched --filter-pids --errno-summary --kernel-syscall-graph --print-sample "
    "--libtraceevent_print --switch-on --switch-off --show-on-off-events --proc-map-timeout "
    "--map-dump --force-btf --show-cpu --max-summary";

static const struct command perf_trace_command = {
    .name = "trace",
    .summary = "print system calls, page faults and events as they happen",
    .usage = "[OPTIONS] [--] [COMMAND [ARGUMENT...]]",
    .description = "This is 'sonde trace' under a link named perf. --duration, -F, -G, -f and "
                   "--filter mean what they do in perf, and the text goes to standard error.",
    .examples = "# the system calls that take more than 10 ms\n"
                "perf trace --duration 10 -p 1234\n"
                "# the first minor page fault, with seven frames of its stack\n"
                "perf trace -F min --max-stack 7 --max-events 1 sleep 1",
    .options = perf_options,
    .lacks = lacks,
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct trace_settings),
    .run = run_as_perf,
};

const struct command trace_command = {
    .name = "trace",
    .summary = "print or count probe hits, events and system calls as they happen",
    .usage = "[OPTIONS] [-- COMMAND [ARGS...]]",
    .description =
        "Asks a running program a question in one step. It adds the probes that it needs, prints "
        "each hit or a summary of them, and removes the probes again. With no event named, it "
        "traces system calls.\n\n"
        "With -i it answers from a recording. 'sonde trace record' makes one, and has its own "
        "--help.\n\n"
        "A filter compares fields and keys by == != < <= > >= & (shares a bit) and ~ (matches a "
        "glob), and joins comparisons by &&, || and !.",
    .examples = "# read two members of an argument at every call\n"
                "sonde trace --probe 'handle order->id order->name:string' -- ./app\n"
                "# how long do calls take, for each value of an argument?\n"
                "sonde trace --latency 'handle kind' --by kind -p 1234\n"
                "# which calls are slow, and who makes them?\n"
                "sonde trace --latency handle --slower-than 5ms -p 1234\n"
                "# how long is it from one marker to another?\n"
                "sonde trace --latency %query__start --until %query__done -p 1234\n"
                "# which files are read slowly?\n"
                "sonde trace -e read,pread64 --by path -- ./app\n"
                "# where do page faults happen?\n"
                "sonde trace -e page-faults --by comm,sym -- ./app\n"
                "# which files does it fail to open?\n"
                "sonde trace -e 'open*' --failure -- ./app\n"
                "# how large are its writes?\n"
                "sonde trace -e write --by fd --hist count -- ./app\n"
                "# record now, and ask later\n"
                "sonde trace record -- ./app\n"
                "sonde trace -i perf.data -e openat --by filename",
    .options = options,
    .subcommands = (const struct command *const[]){&record_subcommand, NULL},
    .lacks = lacks,
    .as_perf = &perf_trace_command,
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct trace_settings),
    .run = run,
};

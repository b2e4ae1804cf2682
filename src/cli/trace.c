#include "trace/trace.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/capture_options.h"
#include "cli/input.h"
#include "cli/trace_options.h"
#include "cli/trace_record.h"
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

#define SETTINGS struct trace_settings
static const struct option shared_options[] = {
    {OPTIONS_OF(trace.plan, trace_plan_options)},
    {OPTION(STRING, 'k', "vmlinux", trace.plan.probe.vmlinux), "FILE", "the kernel's debug file"},
    {OPTION(STRINGS, 'i', "input", inputs), "FILE",
     "answer from a recording, or from standard input for -"},
    {OPTION(STRING, 0, "symfs", trace.names.symfs), "DIR", "with -i, look for binaries under DIR"},
    {OPTION(CUSTOM, 0, "frames", trace.names.frames), "KIND", FRAMES_HELP, .parse = frames_parse},
    {OPTION(STRING, 0, "kallsyms", trace.names.kallsyms), "FILE",
     "take the kernel's symbols from FILE"},
    {OPTION(CUSTOM, 0, "filter", trace.plan.requests), "EXPR",
     "keep the hits that pass, of the events named since the last filter",
     .parse = plan_filter_parse},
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
    {OPTIONS_OF(trace.plan, plan_force_option)},
    {0},
};

/* These come first, and so take their letters and names from the shared ones. */
static const struct option perf_options[] = {
    {OPTION(CUSTOM, 'F', NULL, trace.plan.requests), "KIND", "the same as --pf", VALUE_IF_PRESENT,
     "maj", plan_faults_parse},
    {OPTION(CUSTOM, 0, "duration", trace.query.slower_than), "MS", "the same as --slower-than",
     .parse = parse_threshold},
    {OPTION(CUSTOM, 'G', "cgroup", trace.plan.requests), "NAMES", .parse = plan_cgroups_parse},
    {OPTION(FLAG, 'f', "force", trace.names.force), NULL, "use other users' JIT maps"},
    {OPTION_GROUP, .group = shared_options},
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
    .subcommands = (const struct command *const[]){&trace_record_command, NULL},
    .lacks = lacks,
    .as_perf = &perf_trace_command,
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct trace_settings),
    .run = run,
};

#include "trace/trace.h"

#include "base/clock.h"
#include "cli/capture_options.h"
#include "view/trace/trace_view.h"

struct trace_settings {
    struct trace_options trace;
    struct capture_selection selection;
    bool no_inherit;
};

static struct error *add_request(request_vec *requests, enum request_kind kind, const char *text)
{
    VEC_PUSH(requests, (struct trace_request){kind, text});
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

static struct error *parse_filter(void *requests, const char *text)
{
    return add_request(requests, REQUEST_FILTER, text);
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
static const struct option options[] = {
    {OPTION(CUSTOM, 'e', "event", trace.requests), "EVENTS",
     "trace these events or system calls; !NAME,... leaves system calls out",
     .parse = parse_events},
    {OPTION(CUSTOM, 0, "expr", trace.requests), "EVENTS", NULL, .parse = parse_events},
    {OPTION(CUSTOM, 0, "probe", trace.requests), "SPEC",
     "trace a probe, written as for 'sonde probe'", .parse = parse_probe},
    {OPTION(CUSTOM, 0, "latency", trace.requests), "'FUNC [ARG...]'",
     "time the calls of a function", .parse = parse_latency},
    {OPTION(STRING, 'x', "exec", trace.probe.exec), "PATH",
     "the program or library to probe (default: the target and its libraries, then the kernel)"},
    {OPTION(STRING, 0, "module", trace.probe.module), "MODULE", "the kernel module to probe"},
    {OPTION(STRING, 'k', "vmlinux", trace.probe.vmlinux), "FILE", "the kernel's debug file"},
    {OPTION(INT, 0, "max-probes", trace.probe.max_probes), "N",
     "the most sites that one spec may have (default 128)"},
    {OPTION(FLAG, 'f', "force", trace.probe.force), NULL, "add probes that may harm the program"},
    {OPTION(FLAG, 0, "syscalls", trace.all_syscalls), NULL,
     "trace all system calls as well as the events named"},
    {OPTION(CUSTOM, 0, "filter", trace.requests), "EXPR",
     "keep the hits that pass, of the events named since the last filter", .parse = parse_filter},
    {OPTION(FLAG, 0, "failure", trace.query.only_failures), NULL,
     "keep only the system calls that fail"},
    {OPTION(STRINGS, 0, "by", trace.query.by), "KEY,...",
     "count by comm, pid, tid, cpu, event, sym, dso, srcline, stack or any field"},
    {OPTION(STRING, 0, "sum", trace.query.sum), "FIELD", "add up a field"},
    {OPTION(STRING, 0, "hist", trace.query.hist), "FIELD", "draw a field's distribution"},
    {OPTION(CUSTOM, 0, "slower-than", trace.query.slower_than), "TIME",
     "print the calls that take longer (in ms unless a unit is given)", .parse = parse_threshold},
    {OPTION(FLAG, 's', "summary", trace.query.per_thread), NULL,
     "summarise each thread's system calls"},
    {OPTION(FLAG, 'S', "with-summary", trace.query.with_hits), NULL,
     "print the system calls, then that summary"},
    {OPTION(CUSTOM, 'I', "interval", trace.query.interval), "MS",
     "print and reset the counts every MS milliseconds", .parse = parse_interval},
    {OPTION(CUSTOM, 0, "duration", trace.live.run_control.duration_ns), "TIME",
     "end after this long (in seconds unless a unit is given)", .parse = parse_run_time},
    {OPTION(U64, 0, "max-events", trace.query.max_events), "N", "end after N hits"},
    {OPTION(FLAG, 'T', "time", trace.query.clock_times), NULL,
     "show times by the monotonic clock, not since the start"},
    {OPTION(FLAG, 0, "json", trace.query.json), NULL, "print JSON, one object to a line"},
    {OPTION(STRING, 'o', "output", trace.output), "FILE", "write to FILE, not to standard output"},
    {OPTIONS_OF(selection, target_options)},
    {OPTIONS_OF(trace.live.sampling, rate_and_stack_options)},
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

static struct error *run(void *context, struct invocation *invocation)
{
    struct trace_settings *settings = context;
    struct trace_options *trace = &settings->trace;
    trace->live.selection = &settings->selection;
    trace->live.command = invocation->arguments;
    trace->live.sampling.inherit = settings->no_inherit ? CHOICE_NO : CHOICE_UNSET;
    trace->probe.quiet = trace->live.run_control.quiet;
    trace->probe.verbose = trace->live.verbose;
    trace->query.view = trace->query.json ? &trace_json_view : &trace_text_view;
    return trace_run(trace, &invocation->status);
}

static void deinit(void *context)
{
    struct trace_settings *settings = context;
    VEC_FREE(&settings->trace.requests);
    selection_deinit(&settings->selection);
}

const struct command trace_command = {
    .name = "trace",
    .summary = "print or count probe hits, events and system calls as they happen",
    .usage = "[OPTIONS] [-- COMMAND [ARGS...]]",
    .description =
        "Asks a running program a question in one step. It adds the probes that it needs, prints "
        "each hit or a summary of them, and removes the probes again. With no event named, it "
        "traces system calls.\n\n"
        "A filter compares fields and keys by == != < <= > >= & (shares a bit) and ~ (matches a "
        "glob), and joins comparisons by &&, || and !.",
    .examples = "# read two members of an argument at every call\n"
                "sonde trace --probe 'handle order->id order->name:string' -- ./app\n"
                "# how long do calls take, for each value of an argument?\n"
                "sonde trace --latency 'handle kind' --by kind -p 1234\n"
                "# which calls are slow, and who makes them?\n"
                "sonde trace --latency handle --slower-than 5ms -p 1234\n"
                "# where do page faults happen?\n"
                "sonde trace -e page-faults --by comm,sym -- ./app\n"
                "# which files does it fail to open?\n"
                "sonde trace -e 'open*' --failure -- ./app\n"
                "# how large are its writes?\n"
                "sonde trace -e write --by fd --hist count -- ./app",
    .options = options,
    .lacks = "--comm --pf --tool_stats --sched --filter-pids --errno-summary "
             "--summary-mode --bpf-summary --min-stack --max-stack --kernel-syscall-graph "
             "--print-sample --libtraceevent_print --sort-events --switch-on --switch-off "
             "--show-on-off-events --proc-map-timeout --map-dump --force-btf -i,--input",
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct trace_settings),
    .deinit = deinit,
    .run = run,
};

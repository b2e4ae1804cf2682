#include "cli/trace_options.h"

#include "trace/trace.h"

#include <strings.h>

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

struct error *plan_filter_parse(void *requests, const char *text)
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

struct error *plan_faults_parse(void *requests, const char *text)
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

struct error *plan_cgroups_parse(void *requests, const char *text)
{
    return add_request(requests, REQUEST_CGROUPS, text);
}

static void release_plan(void *plan)
{
    VEC_FREE(&((struct plan_options *)plan)->requests);
}

#define SETTINGS struct plan_options
const struct option trace_plan_options[] = {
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
     VALUE_IF_PRESENT, "maj", plan_faults_parse},
    {OPTION(FLAG, 0, "syscalls", all_syscalls), NULL,
     "trace all system calls as well as the events named"},
    {.release = release_plan},
};

const struct option plan_force_option[] = {
    {OPTION(FLAG, 'f', "force", probe.force), NULL, "add probes that may harm the program"},
    {0},
};

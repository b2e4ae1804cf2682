#include "cli/capture_options.h"

#include "base/clock.h"
#include "base/text.h"
#include "view/text/evlist.h"

#include <strings.h>
#include <unistd.h>

static struct error *parse_cgroups(void *field, const char *names)
{
    struct capture_selection *selection = field;
    if (!selection->waiting.count)
        return selection_add_cgroups(selection, names);
    VEC_PUSH(&selection->waiting, (struct deferred_option){DEFERRED_CGROUPS, names});
    return NULL;
}

static void release_selection(void *selection)
{
    selection_deinit(selection);
}

#define SETTINGS struct capture_selection
const struct option event_options[] = {
    {OPTION(CUSTOM, 'e', "event", events), "EVENTS", "the events to measure; see 'sonde list'",
     .parse = event_list_option},
    {OPTION(CUSTOM, 0, "filter", events), "FILTER", "a filter for the tracepoints of the last -e",
     .parse = event_filter_option},
    {0},
};

const struct option target_options[] = {
    {OPTION(STRINGS, 'p', "pid", pids), "PIDS", "measure these running processes"},
    {OPTION(FLAG, 0, "descendants", descendants), NULL,
     "with -p, also their children that already run, and theirs"},
    {OPTION(STRINGS, 't', "tid", tids), "TIDS", "measure these running threads"},
    {OPTION(STRING, 'u', "uid", user), "USER", "measure the processes of this user"},
    {OPTION(FLAG, 'a', "all-cpus", all_cpus), NULL, "measure all that runs on every CPU"},
    {OPTION(STRING, 'C', "cpu", cpus), "CPUS", "measure only on these CPUs, such as 0,2-3"},
    {OPTION_CUSTOM, 'G', "cgroup", 0, "NAMES", "confine the events before it to these cgroups",
     .parse = parse_cgroups},
    {.release = release_selection},
};
#undef SETTINGS

static struct error *parse_control(void *field, const char *channel)
{
    struct run_control_options *options = field;
    options->control = channel;
    options->list_events = evlist_write_counters;
    return NULL;
}

#define SETTINGS struct run_control_options
const struct option control_options[] = {
    {OPTION(STRING, 'D', "delay", delay), "MS",
     "start after MS milliseconds, measure in ranges such as 10-20,30-40, or start off with -1"},
    {OPTION_CUSTOM, 0, "control", 0, "CHANNEL",
     "take enable, disable and stop from fifo:CTL[,ACK] or fd:CTL[,ACK]", .parse = parse_control},
    {0},
};
#undef SETTINGS

static struct error *parse_positive(void *field, const char *text)
{
    uint64_t *number = field;
    if (!parse_u64(text, number) || !*number || *number > INT64_MAX)
        return error_usage("expected a whole number of 1 or more, not '%s'", text);
    return NULL;
}

static struct error *parse_frequency(void *frequency, const char *text)
{
    if (strcasecmp(text, "max") != 0)
        return parse_positive(frequency, text);
    *(uint64_t *)frequency = HIGHEST_FREQUENCY;
    return NULL;
}

static struct error *enable_stacks(void *field, const char *text)
{
    struct call_graph *call_graph = field;
    if (call_graph->mode == CALL_GRAPH_UNSET || call_graph->mode == CALL_GRAPH_NONE)
        call_graph->mode = CALL_GRAPH_DWARF;
    return NULL;
}

static struct error *parse_call_graph(void *call_graph, const char *text)
{
    return call_graph_parse(text, call_graph);
}

#define SETTINGS struct sampling_options
const struct option rate_and_stack_options[] = {
    {OPTION(CUSTOM, 'F', "freq", frequency), "HZ",
     "samples per second, or max (record's default is 4000)", .parse = parse_frequency},
    {OPTION(CUSTOM, 'c', "count", period), "N", "take a sample every N events",
     .parse = parse_positive},
    {OPTION(CUSTOM, 'g', NULL, call_graph), NULL, "take whole stacks; needs no frame pointers",
     .parse = enable_stacks},
    {OPTION(CUSTOM, 0, "call-graph", call_graph), "MODE",
     "take stacks by dwarf[,BYTES] (as -g does), fp[,FRAMES] or lbr", .parse = parse_call_graph},
    {0},
};

struct error *seconds_option(void *ns, const char *text)
{
    if (!parse_duration(text, NS_PER_S, ns) || *(uint64_t *)ns < NS_PER_MS)
        return error_usage("expected seconds, or a time from 1ms such as 500ms, not '%s'", text);
    return NULL;
}

struct error *ring_size_option(void *field, const char *text)
{
    uint64_t *bytes = field, pages;
    if (parse_u64(text, &pages))
        *bytes = MIN(pages, UINT32_MAX) * (uint64_t)getpagesize();
    else if (!parse_size(text, bytes))
        return error_usage("expected a number of pages or a size such as 8M, not '%s'", text);
    if (!*bytes || *bytes > UINT64_C(1) << 31)
        return error_usage("a ring holds from one page to 2G, not '%s'", text);
    return NULL;
}

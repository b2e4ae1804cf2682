#include "cli/report.h"

#include "cli/annotate_options.h"
#include "cli/header_options.h"
#include "cli/input.h"
#include "cli/report_options.h"
#include "profile/processes/thread_totals.h"
#include "view/tasks/task_list_text.h"
#include "view/tasks/thread_totals_text.h"
#include "view/text/critical_path_text.h"
#include "view/text/health_text.h"
#include "view/text/report_json.h"
#include "view/text/report_text.h"
#include "view/tui/report_browser.h"

#include <strings.h>

struct report_command_settings {
    struct input_settings input;
    struct report_settings report;
    struct header_settings summary;
    enum colour_choice colour;
    struct annotate_style annotate;
    bool tui, stdio, json, health, critical_path, tasks, mappings, raw_counts;
};

static struct error *parse_quantum(void *field, const char *text)
{
    if (!parse_duration(text, 1, field) || *(uint64_t *)field == 0)
        return error_usage("expected a length of time such as 10ms, not '%s'", text);
    return NULL;
}

static struct error *parse_pretty(void *raw, const char *text)
{
    *(bool *)raw = strcasecmp(text, "raw") == 0;
    if (!*(bool *)raw && strcasecmp(text, "normal") != 0)
        return error_usage("expected normal or raw, not '%s'", text);
    return NULL;
}

static struct error *parse_parallelisms(void *field, const char *text)
{
    TRY(id_list_option(field, text));
    return *((int_vec *)field)->items ? NULL : error_usage("the least parallelism is 1");
}

static struct error *hide_call_graph(void *style, const char *text)
{
    return call_graph_style_parse(style, "none");
}

#define SETTINGS struct report_command_settings

static const struct option options[] = {
    {OPTIONS_OF(input, input_options)},
    {OPTION(FLAG, 0, "stdio", stdio), NULL, "print text, also on a terminal"},
    {OPTION(FLAG, 0, "tui", tui), NULL,
     "insist on the terminal UI, which is the default on a terminal"},
    {OPTION(CUSTOM, 0, "stdio-color", colour), "WHEN", "colour the text: always, never or auto",
     VALUE_IF_PRESENT, "always", colour_choice_parse},
    {OPTION(FLAG, 0, "json", json), NULL, "print one JSON object"},
    {OPTION(FLAG, 0, "health", health), NULL, "say how far the profile can be trusted"},
    {OPTION(FLAG, 0, "critical-path", critical_path), NULL,
     "show the chain of processes that set the elapsed time"},
    {OPTION(FLAG, 0, "tasks", tasks), NULL, "only list the threads, each under its parent"},
    {OPTION(FLAG, 0, "mmaps", mappings), NULL, "the same, with what each had mapped"},
    {OPTION(FLAG, 'T', "threads", input.profile.thread_totals), NULL,
     "end with each thread's counts, from 'record -s'"},
    {OPTION(CUSTOM, 0, "pretty", raw_counts), "STYLE",
     "of those counts: normal, a column for each event; or raw, a line for each",
     .parse = parse_pretty},
    {OPTIONS_OF(summary, header_options)},
    {OPTION(FLAG, 0, "stats", summary.stats), NULL,
     "only count the records and each event's samples"},
    {OPTIONS_OF(input, dump_option)},
    {OPTIONS_OF(report, report_options)},
    {OPTION(STRING, 0, "default-sort", report.usual_sort), "KEYS",
     "the keys that take the place of comm,dso,symbol, as report.sort_order sets them"},
    {OPTION(STRING, 'F', "fields", report.fields), "FIELDS",
     "the columns, which also order the rows: overhead, overhead_children, latency, "
     "latency_children, overhead_sys, "
     "overhead_us, sample, period and any sort key; a leading + adds to the usual ones"},
    {OPTION(CUSTOM, 'g', "call-graph", report.call_graph), "STYLE",
     "in any order: graph, fractal, flat, folded or none; a threshold in percent, then a limit; "
     "caller or callee; function, srcline or address; branch; percent, period or count",
     VALUE_IF_PRESENT, .parse = call_graph_style_parse},
    {OPTION(CUSTOM, 0, "no-call-graph", report.call_graph), NULL, "the same as -g none",
     .parse = hide_call_graph},
    {OPTION(FLAG, 'G', "inverted", report.inverted), NULL, "the same as -g caller"},
    {OPTION(FLAG, 'b', "branch-stack", report.branches), NULL,
     "count branch records, which is the default if there are any"},
    {OPTION(FLAG, 0, "no-branch-stack", report.no_branches), NULL,
     "count samples, even if they have branch records"},
    {OPTION(FLAG, 0, "branch-history", report.branch_history), NULL,
     "show the branches that led to each sample, as the end of its stack"},
    {OPTION(CUSTOM, 'p', "parent", report.patterns.parent), "REGEX",
     "also group by the function on the stack that matches; " DEFAULT_PARENT_PATTERN
     " for --sort parent",
     .parse = pattern_parse},
    {OPTION(FLAG, 'x', "exclude-other", input.filter.with_parent_only), NULL,
     "only the samples that have such a function"},
    {OPTION(FLAG, 0, "latency", report.by_latency), NULL,
     "order by the share of the elapsed time, not of CPU time; needs 'record --latency'"},
    {OPTION(CUSTOM, 0, "parallelism", input.filter.parallelisms), "COUNTS",
     "only the samples taken while so many threads ran, such as 1-2", .parse = parse_parallelisms},
    {OPTION(FLAG, 0, "mem-mode", report.memory), NULL,
     "weigh each sample by its latency, and show the memory accesses"},
    {OPTION(CUSTOM, 't', "field-separator", report.separator), "SEP",
     "put SEP between unpadded columns, and a dot where a name holds SEP",
     .parse = separator_parse},
    {OPTION(CUSTOM, 0, "time-quantum", input.profile.time_quantum), "TIME",
     "the step of --sort time; 100ms by default", .parse = parse_quantum},
    {OPTIONS_OF(input, stack_options)},
    {OPTIONS_OF(input, filter_options)},
    {OPTION(STRING, 0, "symbol-filter", input.filter.symbol_part), "TEXT",
     "only functions whose names hold TEXT"},
    {OPTION(FLAG, 'U', "hide-unresolved", input.filter.named_only), NULL,
     "leave out addresses that are in no function"},
    {METRICS_OPTION(report.metrics)},
    {SYNTAX_OPTION(0, annotate.syntax)},
    {OPTIONS_OF(annotate, annotate_style_options)},
    {0},
};

static struct error *browse(struct report_command_settings *settings, const struct report *report,
                            const struct profile *profile, struct profile_health *health)
{
    AUTO_VEC string_vec problems = {0};
    if (!settings->input.quiet)
        health_problems(health, &problems);
    AUTO_PTR(screen_close) struct screen *screen = NULL;
    TRY(screen_open(&screen));
    report_browse(screen,
                  &(struct report_browsing){.report = report,
                                            .profile = profile,
                                            .loader = {input_reload_profile, &settings->input},
                                            .annotate = settings->annotate,
                                            .warning = problems.count ? *problems.items : NULL});
    return NULL;
}

static struct error *show(struct report_command_settings *settings, struct report *report,
                          const struct profile *profile, struct invocation *invocation)
{
    AUTO(health_deinit) struct profile_health health;
    health_init(&health, profile, (struct health_scope){.callers = !report->settings.no_children});
    if (!settings->health && !settings->input.quiet)
        health_warn(&health);
    if (settings->tui)
        return browse(settings, report, profile, &health);
    report->settings.colour = colour_is_wanted(settings->colour);
    if (!settings->json)
        invocation->pager = pager_start();
    if (settings->health && settings->json) {
        health_write_json(&invocation->out, &health);
        out_char(&invocation->out, '\n');
    } else if (settings->health) {
        health_write_text(&invocation->out, &health);
    } else if (settings->json) {
        report_write_json(&invocation->out, report, profile, &health);
    } else {
        report_write_text(&invocation->out, report, profile);
        if (profile->thread_totals)
            thread_totals_write(&invocation->out, profile, settings->raw_counts);
    }
    return NULL;
}

static bool has_stacks(struct perfdata_reader *reader)
{
    VEC_FOREACH (event, &reader_source(reader)->recording->events)
        if (event_has_stacks(*event))
            return true;
    return false;
}

static struct error *show_critical_path(struct report_command_settings *settings,
                                        struct perfdata_reader **reader, struct out *out)
{
    struct input_settings *input = &settings->input;
    if (input_paths(input)->count > 1 || settings->json || settings->tui || settings->health)
        return error_usage("--critical-path prints text for one recording; leave out --json, "
                           "--tui, --health and any second -i");
    input->profile.timeline = input->profile.processes = true;
    AUTO_PTR(profile_destroy) struct profile *profile = NULL;
    TRY(input_load_profile(input, STEAL(*reader), &profile));
    uint32_t event;
    TRY(input_choose_event(input, profile, NULL, &event));
    AUTO(critical_path_deinit) struct critical_path path;
    critical_path_init(&path, profile, event);
    if (!path.steps.count)
        return error_new("the recording does not hold the exit of its first process; record a "
                         "command to its end, without -a");
    critical_path_write(out, &path, SIZE_MAX, 0);
    return NULL;
}

static struct error *show_tasks(struct report_command_settings *settings,
                                struct perfdata_reader *reader, struct invocation *invocation)
{
    struct input_settings *input = &settings->input;
    if (input_paths(input)->count > 1 || settings->json || settings->tui || settings->health ||
        settings->critical_path)
        return error_usage("--tasks and --mmaps print text for one recording; leave out --json, "
                           "--tui, --health, --critical-path and any second -i");
    AUTO(task_list_deinit) struct task_list list;
    TRY(task_list_read(&list, reader, settings->mappings));
    input_warn_of_caveat(input, reader);
    invocation->pager = pager_start();
    task_list_write(&invocation->out, &list, &input->filter);
    return NULL;
}

static struct error *run(void *argument, struct invocation *invocation)
{
    struct report_command_settings *settings = argument;
    struct input_settings *input = &settings->input;
    if (invocation->argument_count > 1)
        return error_usage("expected at most one text to look for in function names");
    if (invocation->argument_count)
        input->filter.symbol_part = invocation->arguments[0];
    metrics_take_syntax(&settings->report.metrics, &settings->annotate.syntax);
    input->profile.split_cores |= settings->report.metrics.count > 0;
    if (input->dump && (settings->json || settings->tui || settings->health ||
                        settings->critical_path || settings->tasks || settings->mappings))
        return error_usage("-D prints the records in place of a report: leave out --json, --tui, "
                           "--health, --critical-path, --tasks and --mmaps");
    settings->summary.stats &= !input->dump; /* a dump ends with them */
    bool text = settings->stdio || settings->critical_path || settings->json || settings->health ||
                settings->summary.header || settings->report.hierarchy ||
                settings->report.separator || settings->tasks || settings->mappings ||
                input->profile.thread_totals;
    TRY(screen_choose(settings->tui, text, &settings->tui));
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    TRY(reader_open(input_paths(input)->items[0], &reader));
    bool done;
    TRY(header_print(&settings->summary, input, reader, &done));
    if (done)
        return NULL;
    if (input->dump)
        return input_dump(input, STEAL(reader), invocation);
    if (settings->tasks || settings->mappings)
        return show_tasks(settings, reader, invocation);
    if (settings->critical_path)
        return show_critical_path(settings, &reader, &invocation->out);

    settings->report.no_branches |= settings->health;
    if (settings->json && !settings->health)
        settings->report.call_graph.form = GRAPH_NONE;
    AUTO(report_deinit) struct report report;
    TRY(report_prepare(&report, &settings->report, reader_source(reader)->recording, input,
                       settings->tui));
    if (settings->json && input->profile.stacks == STACKS_NONE && has_stacks(reader)) {
        /* No row needs them, but the verdict does. */
        input->profile.stacks = STACKS_BY_FUNCTION;
        input->profile.no_inline = true;
        input->profile.no_symbols = false;
    }
    input->profile.no_inline |= settings->health && !input->filter.symbols.count;
    AUTO_PTR(profile_destroy) struct profile *profile = NULL;
    TRY(input_load_profile(input, STEAL(reader), &profile));
    if (profile->thread_totals && !profile->thread_totals->threads.count && !input->quiet)
        notice("the recording has no counts of threads; record with -s");
    TRY(report_choose_ratios(&report, profile));
    TRY(show(settings, &report, profile, invocation));
    if (!input->quiet)
        catalog_warn_of_new_faults(profile->system.catalog);
    return NULL;
}

#define REPORT_LACKS                                                                               \
    "--demangle-kernel --disable-order --gtk "                                                     \
    "--ignore-vmlinux --itrace "                                                                   \
    "-m,--modules --ns "                                                                           \
    "--raw-trace --samples --show-on-off-events --show-ref-call-graph "                            \
    "--skip-empty --socket-filter --stitch-lbr --switch-off --switch-on "                          \
    "--total-cycles"

const struct command report_command = {
    .name = "report",
    .summary = "show where a recording's samples fell",
    .usage = "[OPTIONS] [TEXT]",
    .description = "Totals a recording's samples by command, library and function, or by other "
                   "keys, and shows who called what. A sample weighs its period. Several -i "
                   "merge recordings, also from different hosts. TEXT is the same as "
                   "--symbol-filter.",
    .examples = "# the hottest functions, with their callers\n"
                "sonde report --stdio --no-children --percent-limit 1\n"
                "# the hottest source lines\n"
                "sonde report --stdio --sort srcline -g none --no-children\n"
                "# whether the profile can be trusted\n"
                "sonde report --health",
    .options = options,
    .lacks = REPORT_LACKS,
    .arguments = ARGUMENTS_MIXED,
    .settings_size = sizeof(struct report_command_settings),
    .run = run,
};

/* To perf's mem, -t is --type. */
static struct error *run_mem(void *parsed, struct invocation *invocation)
{
    const char *separator = ((struct report_command_settings *)parsed)->report.separator;
    if (separator && (text_after(separator, "load") || text_after(separator, "store")))
        return error_usage("-t is the field separator here; give '--type %s' to 'sonde mem record'",
                           separator);
    return run(parsed, invocation);
}

const struct command mem_report_command = {
    .name = "mem report",
    .summary = "show which memory accesses took the time",
    .usage = "[OPTIONS] [TEXT]",
    .description = "The same as 'sonde report --mem-mode -n'. A sample weighs its latency in "
                   "cycles, or 1 if it has none.",
    .examples = "# the cost of each level of memory\n"
                "sonde mem report --sort mem\n"
                "# the variables that are waited for\n"
                "sonde mem report --sort symbol_daddr,symbol",
    .options = options,
    .lacks = REPORT_LACKS " --data-page-size --dump-raw-samples --phys-data --type --type-profile",
    .arguments = ARGUMENTS_MIXED,
    .settings_size = sizeof(struct report_command_settings),
    .defaults =
        &(const struct report_command_settings){.report = {.memory = true, .show_samples = true}},
    .run = run_mem,
};

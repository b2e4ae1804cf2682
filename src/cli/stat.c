#include "view/text/stat.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/output/file.h"
#include "base/output/place.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/capture_options.h"
#include "cli/help.h"
#include "cli/input.h"
#include "cli/options.h"
#include "cli/overwriting.h"
#include "cli/probing.h"
#include "count/replay.h"
#include "view/text/evlist.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

struct stat_settings {
    struct count_options count;
    struct counts_style style;
    struct input_settings input;
    const char *output;
    int log_fd;
    bool append, big_numbers, hybrid_merge;
};

static struct error *parse_milliseconds(void *ns, const char *text)
{
    if (!parse_duration(text, NS_PER_MS, ns) || *(uint64_t *)ns < NS_PER_MS)
        return error_usage("expected 1 or more milliseconds, or a time such as 2s, not '%s'", text);
    return NULL;
}

static struct error *parse_separator(void *field, const char *text)
{
    /* Elsewhere -x names the program to probe, and no separator is a program's path. */
    struct stat_settings *settings = field;
    struct stat status;
    if (strchr(text, '/') && stat(text, &status) == 0 && S_ISREG(status.st_mode))
        settings->count.selection.probed_program = text;
    else
        settings->style.separator = text_equals(text, "\\t") ? "\t" : text;
    return *text ? NULL : error_usage("the separator is empty");
}

static struct error *set_aggregation(struct count_options *options, enum count_aggregation kind)
{
    if (options->aggregation && options->aggregation != kind)
        return error_usage("only one of -A and the --per- options can be given");
    options->aggregation = kind;
    return NULL;
}

#define AGGREGATION_PARSER(name, kind)                                                             \
    static struct error *name(void *options, const char *text)                                     \
    {                                                                                              \
        return set_aggregation(options, kind);                                                     \
    }
AGGREGATION_PARSER(per_thread, AGGREGATE_THREAD)
AGGREGATION_PARSER(per_cpu, AGGREGATE_CPU)
AGGREGATION_PARSER(per_core, AGGREGATE_CORE)
AGGREGATION_PARSER(per_cluster, AGGREGATE_CLUSTER)
AGGREGATION_PARSER(per_die, AGGREGATE_DIE)
AGGREGATION_PARSER(per_socket, AGGREGATE_SOCKET)
AGGREGATION_PARSER(per_node, AGGREGATE_NODE)

static struct error *per_cache(void *field, const char *level)
{
    struct count_options *options = field;
    if (level && (strlen(level) != 2 || !strchr("Ll", level[0]) || !strchr("1234", level[1])))
        return error_usage("expected a level from L1 to L4, not '%s'", level);
    options->cache_level = level ? level[1] - '0' : 0;
    return set_aggregation(options, AGGREGATE_CACHE);
}

static struct error *parse_level(void *field, const char *text)
{
    struct metric_request *request = field;
    uint64_t level;
    if (!parse_u64(text, &level) || level > INT_MAX)
        return error_usage("expected a level from 1, or 0 for the deepest, not '%s'", text);
    request->topdown = true;
    request->topdown_level = (int)level;
    return NULL;
}

#define SETTINGS struct stat_settings
static const struct option showing_options[] = {
    {OPTION(FLAG, 0, "summary", count.summary), NULL, "show the totals after the intervals"},
    {OPTION(FLAG, 0, "no-csv-summary", style.unmarked_summary), NULL,
     "with -x, do not start the totals' lines with 'summary'"},
    {OPTION(CUSTOM, 'A', "no-aggr", count), NULL, "show each CPU", .parse = per_cpu},
    {OPTION(CUSTOM, 0, "per-thread", count), NULL, "show each thread", .parse = per_thread},
    {OPTION(CUSTOM, 0, "per-core", count), NULL, "show each core", .parse = per_core},
    {OPTION(CUSTOM, 0, "per-cache", count), "LEVEL",
     "show the CPUs that share each cache of LEVEL (L1 to L4), by default the last",
     VALUE_IF_ATTACHED, .parse = per_cache},
    {OPTION(CUSTOM, 0, "per-cluster", count), NULL, "show each cluster", .parse = per_cluster},
    {OPTION(CUSTOM, 0, "per-die", count), NULL, "show each die", .parse = per_die},
    {OPTION(CUSTOM, 0, "per-socket", count), NULL, "show each socket", .parse = per_socket},
    {OPTION(CUSTOM, 0, "per-node", count), NULL, "show each memory node", .parse = per_node},
    {OPTION(FLAG, 0, "no-merge", count.no_merge), NULL,
     "split an event by PMU: by kind of core on a hybrid CPU, or by uncore unit"},
    {OPTION(FLAG, 0, "hybrid-merge", hybrid_merge), NULL,
     "sum the kinds of core of a hybrid CPU, as is the default"},
    {OPTION(FLAG, 0, "no-scale", count.no_scale), NULL,
     "show multiplexed counts as read, not scaled to the whole time"},
    {OPTION(FLAG, 0, "metric-only", style.metrics_only), NULL, "show only the derived figures"},
    {OPTION(FLAG, 'B', "big-num", big_numbers), NULL,
     "group digits as the locale does, which is the default; --no-big-num does not"},
    {OPTION_CUSTOM, 'x', "field-separator", 0, "SEP", "print values separated by SEP",
     .parse = parse_separator},
    {OPTION(FLAG, 'j', "json-output", style.json), NULL, "print a JSON object for each count"},
    {OPTION(INT, 0, "log-fd", log_fd), "FD", "write to this descriptor"},
    {0},
};

static const struct option text_output_options[] = {
    {OPTION(STRING, 'o', "output", output), "FILE",
     "write to FILE, not to standard error; - is standard output"},
    {OPTION(FLAG, 0, "append", append), NULL, "add to FILE instead of replacing it"},
    {0},
};

static const struct option counting_options[] = {
    {OPTIONS_OF(count.selection, probing_options)},
    {OPTION(COUNT, 'd', "detailed", count.detail), NULL,
     "add the data caches' events; twice, the TLBs' too; three times, prefetches"},
    {OPTION(STRINGS, 'M', "metrics", count.metrics.names), "NAMES",
     "count these metrics or groups of them; see 'sonde list metric metricgroup'"},
    {OPTION(FLAG, 0, "topdown", count.metrics.topdown), NULL,
     "show where the CPU's slots go, as a tree, and name the bottleneck"},
    {OPTION(CUSTOM, 0, "td-level", count.metrics), "N",
     "take --topdown down to level N; 0 is the deepest", .parse = parse_level},
    {OPTION(FLAG, 0, "metric-no-group", count.metrics.no_group), NULL,
     "do not make a group of each metric's events"},
    {OPTION(FLAG, 0, "metric-no-merge", count.metrics.no_merge), NULL,
     "do not let metrics share a group"},
    {OPTION(FLAG, 0, "metric-no-threshold", count.metrics.no_threshold), NULL,
     "count no events for the sake of a threshold alone"},
    {OPTION(FLAG, 'n', "null", count.no_events), NULL, "count nothing, and only take the time"},
    {OPTION(FLAG, 0, "all-user", count.all_user), NULL, "count every event in user space only"},
    {OPTION(FLAG, 0, "all-kernel", count.all_kernel), NULL, "count every event in the kernel only"},
    {OPTIONS_OF(count.selection, target_options)},
    {OPTION(STRING, 0, "for-each-cgroup", count.for_each_cgroup), "NAMES",
     "count all the events in each of these cgroups, which may be regular expressions"},
    {OPTION(FLAG, 'i', "no-inherit", count.no_inherit), NULL, "leave out child tasks"},
    {OPTIONS_OF(count.run_control, control_options)},
    {OPTION(CUSTOM, 0, "timeout", count.run_control.duration_ns), "MS",
     "stop, and end the command, after MS milliseconds", .parse = parse_milliseconds},
    {OPTION(INT, 'r', "repeat", count.repeat), "N",
     "run the command N times and show each mean with its standard error; 0 repeats for ever"},
    {OPTION(FLAG, 0, "table", style.run_table), NULL, "with -r, show the time of each run"},
    {OPTION(STRING, 0, "pre", count.before), "COMMAND", "run a shell command before each run"},
    {OPTION(STRING, 0, "post", count.after), "COMMAND", "run a shell command after each run"},
    {OPTION(FLAG, 'S', "sync", count.sync), NULL, "call sync() before each run"},
    {OPTION(CUSTOM, 'I', "interval-print", count.interval_ns), "MS",
     "show the counts of every MS milliseconds", .parse = parse_milliseconds},
    {OPTION(INT, 0, "interval-count", count.interval_count), "N", "stop after N intervals"},
    {OPTION(FLAG, 0, "interval-clear", style.clears_screen), NULL,
     "clear the screen before each interval"},
    {OPTION(STRING, 0, "cputype", count.cpu_type), "TYPE",
     "show only one kind of core, such as core or atom"},
    {OPTION_GROUP, .group = showing_options},
    {OPTION(FLAG, 0, "quiet", count.run_control.quiet), NULL, "print no counts and no notices"},
    {OPTION(COUNT, 'v', "verbose", count.verbose), NULL,
     "say why events cannot be opened; twice, show each perf_event_attr"},
    {0},
};

static const struct option stat_options[] = {
    {OPTION_GROUP, .group = counting_options},
    {OPTION_GROUP, .group = text_output_options},
    {0},
};

static const struct option record_options[] = {
    {OPTION(STRING, 'o', "output", count.recording), "FILE",
     "store the counts in FILE, or send them to standard output for - (default perf.data)"},
    {OPTION_GROUP, .group = counting_options},
    {0},
};

static const struct option report_options[] = {
    {OPTIONS_OF(input, file_options)},
    {OPTION_GROUP, .group = showing_options},
    {OPTION_GROUP, .group = text_output_options},
    {0},
};

/* The file is emptied only when there are counts to put in it. */
struct stat_output {
    const struct stat_settings *settings;
    struct counts_view view;
    struct output_file file; /* of -o */
    int fd;
    bool is_file, started;
};

static void output_deinit(struct stat_output *output)
{
    out_deinit(&output->view.out);
    output_file_deinit(&output->file);
}

static struct error *output_init(struct stat_output *output, const struct stat_settings *settings)
{
    const char *path = settings->output;
    *output = (struct stat_output){
        .settings = settings, .view = {.style = settings->style}, .fd = settings->log_fd};
    output->view.style.plain_numbers = !settings->big_numbers;
    if (path && settings->log_fd != STDERR_FILENO)
        return error_usage("-o and --log-fd exclude each other");
    if (settings->style.json && settings->style.separator)
        return error_usage("-j and -x exclude each other");
    if (path && text_equals(path, "-")) {
        output->fd = STDOUT_FILENO;
    } else if (path) {
        TRY(output_file_init(&output->file, path,
                             settings->append ? OUTPUT_APPENDED : OUTPUT_TEXT));
        output->fd = output->file.fd;
        output->is_file = true;
    }
    if (fcntl(output->fd, F_GETFL) < 0)
        return error_errno(errno, "cannot write to descriptor %d", output->fd);
    output->view.style.colour = colour_is_allowed() && terminal_is_capable(output->fd);
    return NULL;
}

static struct error *show(void *context, const struct count_table *table)
{
    struct stat_output *output = context;
    const struct stat_settings *settings = output->settings;
    struct out *out = &output->view.out;
    /* The reader of the pipe will show them. */
    if (settings->count.run_control.quiet ||
        (output_is_standard(settings->count.recording) && !settings->output))
        return NULL;
    output->view.style.unscaled = settings->count.no_scale;
    if (output->is_file && !output->started) {
        TRY(output_file_commit(&output->file));
        counts_put_date(&output->view, table);
    }
    output->started = true;
    counts_put(&output->view, table);
    int failure = write_all(output->fd, out->data, out->length);
    out->length = 0;
    return failure ? error_errno(failure, "cannot write the counts") : NULL;
}

/* As in perf, --topdown shows no counts. Its tree gives way to columns for programs and intervals.
 */
static void settle_layout(struct stat_settings *settings)
{
    struct counts_style *style = &settings->style;
    struct metric_request *metrics = &settings->count.metrics;
    metrics->as_tree = metrics->topdown && !style->metrics_only && !style->json &&
                       !style->separator && !settings->count.interval_ns;
    settings->count.stderr_is_parsed = (style->json || style->separator) && !settings->output;
    style->metrics_only |= metrics->topdown && !metrics->as_tree;
    settings->count.by_place = style->metrics_only || metrics->as_tree;
}

static struct error *count(struct stat_settings *settings, struct invocation *invocation)
{
    settle_layout(settings);
    AUTO(output_deinit) struct stat_output output = {0};
    TRY(output_init(&output, settings));
    AUTO_PTR(temporary_probes_destroy) struct temporary_probes *probes = NULL;
    TRY(probing_start(&settings->count.selection, *invocation->arguments,
                      settings->count.run_control.quiet, true, &probes));
    TRY(count_run(&settings->count, invocation->arguments,
                  &(struct count_sink){
                      .show = show, .context = &output, .describe = evlist_describe_counters},
                  &invocation->status));
    temporary_probes_destroy(STEAL(probes));
    exit_if_interrupted(invocation->status);
    return NULL;
}

static struct error *run_record(void *untyped, struct invocation *invocation)
{
    struct stat_settings *settings = untyped;
    struct count_options *options = &settings->count;
    options->recording = options->recording ? options->recording : "perf.data";
    options->command_line = invocation->command_line;
    if (output_is_standard(options->recording) && output_is_standard(settings->output))
        return error_usage("the recording and the text cannot both go to standard output");
    if (text_equals_nullable(options->recording, settings->output) ||
        (settings->output && same_file(options->recording, settings->output)))
        return error_usage("the recording and the text cannot both go to %s", settings->output);
    return count(settings, invocation);
}

static struct error *run_report(void *untyped, struct invocation *invocation)
{
    struct stat_settings *settings = untyped;
    const struct count_options *options = &settings->count;
    const struct capture_selection *selection = &options->selection;
    if (selection->events.asked || selection->waiting.count || selection->pids.count ||
        selection->tids.count || selection->cpus || options->interval_ns || options->cpu_type ||
        selection->user || options->detail || options->repeat != 1 ||
        metrics_are_requested(&options->metrics))
        return error_usage("-e, -M, -I, -C, -p and their like say what to count, and cannot change "
                           "a recording");
    settle_layout(settings);
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    const char *path = NULL;
    TRY(input_path(&settings->input, &path));
    TRY(reader_open(path, &reader));
    AUTO(output_deinit) struct stat_output output = {0};
    TRY(output_init(&output, settings));
    TRY(count_replay(&settings->count, reader,
                     &(struct count_sink){.show = show, .context = &output}));
    input_warn_of_caveat(&settings->input, reader);
    return NULL;
}

/* As in perf, options may also stand before 'record' or 'report'. */
static struct error *run(void *settings, struct invocation *invocation)
{
    char **words = invocation->arguments;
    const struct command *command = command_descend(&stat_command, &words);
    if (command == &stat_command)
        return count(settings, invocation);
    bool wants_help = false;
    invocation->arguments = NULL;
    struct error *error = options_parse(command, words, &(struct option_context){0}, settings,
                                        invocation, &wants_help);
    AUTO_FREE char **parsed = invocation->arguments;
    if (!error && wants_help)
        help_command(&invocation->out, command);
    else if (!error && !(error = refuse_overwriting_inputs(command, settings, invocation)))
        error = command->run(settings, invocation);
    options_release(command, settings);
    return error;
}

static const char lacks[] =
    "-b,--bpf-prog --bpf-counters --bpf-attr-map -g,--group --iostat --affinity "
    "--no-affinity --percore-show-thread --pfm-events --pmu-filter --record-tpebs "
    "--smi-cost --tpebs-mode -T,--transaction";

static const struct stat_settings defaults = {.count.repeat = 1,
                                              .count.metrics.topdown_level = -1,
                                              .log_fd = STDERR_FILENO,
                                              .big_numbers = true};

static const struct command record_subcommand = {
    .name = "stat record",
    .summary = "count events, and store the counts in perf.data",
    .usage = "[OPTIONS] [--] [COMMAND...]",
    .description =
        "Counts as 'sonde stat' does, and also stores the readings of each CPU or thread "
        "for 'sonde stat report' and 'perf stat report'.",
    .examples = "# every CPU each second, to be summed by core or by socket later\n"
                "sonde stat record -a -I 1000 -- sleep 60",
    .options = record_options,
    .lacks = lacks,
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct stat_settings),
    .defaults = &defaults,
    .run = run_record,
};

static const struct command report_subcommand = {
    .name = "stat report",
    .summary = "show the counts that 'stat record' stored",
    .usage = "[OPTIONS]",
    .description =
        "Prints a recording of counts, sonde's or perf's, on standard error. It is summed "
        "as it was when recorded, unless -A or a --per- option says otherwise.",
    .examples = "# each socket's counts, as CSV on standard output\n"
                "sonde stat report --per-socket -x , -o -",
    .options = report_options,
    .lacks = "-M,--metrics --topdown --td-level",
    .settings_size = sizeof(struct stat_settings),
    .defaults = &defaults,
    .run = run_report,
};

const struct command stat_command = {
    .name = "stat",
    .summary = "count events over a command, processes or CPUs",
    .usage = "[OPTIONS] [--] [COMMAND...]",
    .description =
        "Counts events while a command runs, or in running processes or on CPUs until interrupted, "
        "and prints the counts on standard error with figures derived from them. The exit status "
        "is the command's.\n\n"
        "When there are more events than counters, they take turns. Such a count is scaled to the "
        "whole time, and the share of the time that it ran follows in parentheses.\n\n"
        "'sonde stat record' also stores the counts, and 'sonde stat report' shows them again.",
    .examples = "# The usual counts of a command\n"
                "sonde stat -- make\n"
                "# The mean of ten runs, with its error\n"
                "sonde stat -r 10 -e task-clock,page-faults -- ./program\n"
                "# Two events on the counters together, in user space\n"
                "sonde stat -e '{cycles,instructions}:u' -- ./program\n"
                "# Where the CPU's time goes, two levels deep\n"
                "sonde stat --td-level 2 -- ./program\n"
                "# A process's system calls each second, as CSV\n"
                "sonde stat -I 1000 -x , -e raw_syscalls:sys_enter -p 1234\n",
    .options = stat_options,
    .subcommands = (const struct command *const[]){&record_subcommand, &report_subcommand, NULL},
    .lacks = lacks,
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct stat_settings),
    .defaults = &defaults,
    .run = run,
};

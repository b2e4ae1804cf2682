#include "base/text.h"
#include "cli/capture_options.h"
#include "cli/input.h"
#include "cli/record.h"
#include "cli/script.h"
#include "cli/unsupported.h"
#include "perfdata/reader.h"
#include "view/sched/latency_text.h"
#include "view/sched/map_text.h"
#include "view/sched/timehist_text.h"

#include <inttypes.h>

enum {
    DEFAULT_STACK_DEPTH = 5
};

struct sched_record_settings {
    struct record_settings record;
    bool target_only;
};

#define SETTINGS struct sched_record_settings
static const struct option record_options[] = {
    {OPTION(FLAG, 0, "target-only", target_only), NULL,
     "record only the command, and who wakes it; -p, -t and -u imply this"},
    {OPTIONS_OF(record.selection, event_options)},
    {OPTIONS_OF(record, recording_options)},
    {0},
};
#undef SETTINGS

static struct error *record(void *parsed, struct invocation *invocation)
{
    struct sched_record_settings *settings = parsed;
    struct capture_selection *selection = &settings->record.selection;
    struct sampling_options *sampling = &settings->record.recorder.live.sampling;
    bool has_tasks = selection->pids.count || selection->tids.count || selection->user;
    bool target_only = settings->target_only || has_tasks;
    if (target_only && !has_tasks && !invocation->argument_count)
        return error_usage("--target-only needs a command, -p, -t or -u");
    if (selection->in_cgroup || selection->cgroups.count)
        return error_usage("a cgroup's events miss the switches to its threads; name its "
                           "processes with -p");
    if (target_only && (selection->all_cpus || selection->cpus))
        return error_usage("a target's threads are followed on every CPU, so leave out -a and -C");
    if (sampling->period || sampling->frequency || sampling->wall || sampling->user_only)
        return error_usage("every event of the scheduler is recorded, so leave out -c, -F, --wall "
                           "and --all-user");
    selection->all_cpus = !target_only && !selection->cpus;
    /* Without it, the kernel would take a sample for each nanosecond of run time. */
    settings->record.fields.period |= !target_only;
    TRY(sched_events_select(&selection->events, sampling, target_only));
    return record_run(&settings->record, invocation);
}

/* What the commands that read a recording begin and end with. */
struct sched_reading {
    struct input_settings *input;
    struct perfdata_reader *reader;
    struct recorded_system system;
    struct pipeline pipeline;
    struct sched_tracker tracker;
};

static void reading_deinit(struct sched_reading *reading)
{
    sched_tracker_deinit(&reading->tracker);
    if (!reading->reader)
        return;
    system_deinit(&reading->system);
    reader_close(reading->reader);
}

static struct error *reading_begin(struct sched_reading *reading, struct invocation *invocation)
{
    struct input_settings *input = reading->input;
    TRY(input_open(input, &reading->reader));
    system_init(&reading->system, &input->profile.names, SAME_SYMBOL);
    struct record_source *source = reader_source(reading->reader);
    reading->pipeline = (struct pipeline){.source = source, .system = &reading->system};
    TRY(sched_tracker_init(&reading->tracker, &reading->pipeline));
    TRY(sample_filter_prepare(&input->filter, source->recording));
    input_prefetch(input, reading->system.catalog);
    if (!source->live)
        invocation->pager = pager_start();
    return NULL;
}

static struct error *reading_end(struct sched_reading *reading, struct invocation *invocation,
                                 struct error *error)
{
    const struct sched_tracker *tracker = &reading->tracker;
    TRY(error_first(error, out_finish(&invocation->out)));
    if (reading->input->quiet)
        return NULL;
    input_warn_of_losses(reading->reader, &reading->pipeline.totals);
    if (!tracker->events.has[SCHED_EVENT_WAKEUP])
        notice("the recording has no wake-ups, so only preempted threads have delays\n"
               "make it with 'sonde sched record'");
    if (tracker->gaps)
        notice("%" PRIu64 " of %" PRIu64 " turns on a CPU are not timed, since the switch that "
               "began them is not in the recording",
               tracker->gaps, tracker->switches);
    return NULL;
}

struct latency_settings {
    struct input_settings input;
    struct delay_options delays;
};

static void release_latency(void *settings)
{
    VEC_FREE(&((struct latency_settings *)settings)->delays.cpus);
}

#define SETTINGS struct latency_settings
static const struct option latency_options[] = {
    {OPTION(CUSTOM, 's', "sort", delays.order), "KEYS",
     "sort by avg, max, switch, runtime or pid (default avg,max,switch,runtime)",
     .parse = delay_order_parse},
    {OPTION(FLAG, 'p', "pids", delays.per_thread), NULL,
     "give each thread a row, also if others have its name"},
    {OPTION(CUSTOM, 'C', "CPU", delays.cpus), "CPUS", "count only the turns on these CPUs",
     .parse = id_list_option},
    {OPTIONS_OF(input, file_options)},
    {OPTIONS_OF(input, dump_option)},
    {OPTION(FLAG, 'q', "quiet", input.quiet), NULL, "print no warnings"},
    {.release = release_latency},
};
#undef SETTINGS

static struct error *latency(void *parsed, struct invocation *invocation)
{
    struct latency_settings *settings = parsed;
    if (settings->input.dump)
        return input_dump(&settings->input, NULL, invocation);
    AUTO(reading_deinit) struct sched_reading reading = {.input = &settings->input};
    TRY(reading_begin(&reading, invocation));
    AUTO_VEC delay_row_vec rows = {0};
    TRY(delays_collect(&reading.tracker, &settings->delays, &rows));
    latency_text_write(&invocation->out, &rows);
    return reading_end(&reading, invocation, NULL);
}

struct timehist_settings {
    struct input_settings input;
    struct timehist_options timehist;
    struct timehist_style style;
    bool stacks;
};

static void release_timehist(void *parsed)
{
    struct timehist_settings *settings = parsed;
    sample_filter_deinit(&settings->input.filter);
    VEC_FREE(&settings->timehist.priorities);
}

#define SETTINGS struct timehist_settings
static const struct option timehist_options[] = {
    {OPTION(FLAG, 's', "summary", style.summary_only), NULL, "print only each thread's totals"},
    {OPTION(FLAG, 'S', "with-summary", style.with_summary), NULL, "print them after the lines"},
    {OPTION(FLAG, 'w', "wakeups", style.wakeups), NULL, "also print who wakes whom"},
    {OPTION(FLAG, 'M', "migrations", style.migrations), NULL, "also print moves between CPUs"},
    {OPTION(FLAG, 'n', "next", style.next), NULL, "add the thread that runs next"},
    {OPTION(FLAG, 0, "state", style.state), NULL,
     "add the state that a thread leaves in, and total the waits by it"},
    {OPTION(FLAG, 0, "show-prio", style.priority), NULL, "add the priority"},
    {OPTION(FLAG, 'P', "pre-migrations", style.pre_migration), NULL,
     "add the part of the delay that came before a move"},
    {OPTION(FLAG, 'V', "cpu-visual", style.cpu_visual), NULL, "add a column for each CPU"},
    {OPTION(FLAG, 'I', "idle-hist", timehist.idle_only), NULL,
     "only the CPUs' idle times, totalled by what ran before them"},
    {OPTION(FLAG, 'g', "call-graph", stacks), NULL,
     "print the stacks, if they were recorded (the default)"},
    {OPTION(CUSTOM, 0, "max-stack", timehist.stack_depth), "N",
     "print N functions of a stack (default 5)", .parse = stack_depth_option},
    {OPTION(CUSTOM, 'p', "pid", input.filter.pids), "PIDS", "only these processes",
     .parse = id_list_option},
    {OPTION(CUSTOM, 't', "tid", input.filter.tids), "TIDS", "only these threads",
     .parse = id_list_option},
    {OPTION(CUSTOM, 0, "comms", input.filter.comms), "NAMES", "only threads of these names",
     .parse = comms_parse},
    {OPTION(CUSTOM, 0, "prio", timehist.priorities), "NUMBERS",
     "only these priorities, such as 0,120-129", .parse = id_list_option},
    {OPTION(CUSTOM, 'C', "cpu", input.filter.cpus), "CPUS", "only these CPUs",
     .parse = id_list_option},
    {OPTION(STRING, 0, "time", input.filter.time), "RANGES",
     "only these times: START,END in seconds, or shares such as 10%/2 and 0%-10%"},
    {OPTIONS_OF(input, input_options)},
    {OPTIONS_OF(input, dump_option)},
    {.release = release_timehist},
};
#undef SETTINGS

static struct error *timehist(void *parsed, struct invocation *invocation)
{
    struct timehist_settings *settings = parsed;
    const struct timehist_style *style = &settings->style;
    if (style->summary_only && (style->wakeups || style->next))
        return error_usage("--summary prints no lines to add to; use --with-summary");
    settings->timehist.filter = &settings->input.filter;
    settings->timehist.keeps_totals = style->summary_only || style->with_summary;
    if (!settings->stacks)
        settings->timehist.stack_depth = 0;
    if (settings->input.dump)
        return input_dump(&settings->input, NULL, invocation);
    AUTO(reading_deinit) struct sched_reading reading = {.input = &settings->input};
    TRY(reading_begin(&reading, invocation));
    if (settings->timehist.idle_only && reading.tracker.events.target_only)
        return error_new(
            "--idle-hist needs a recording of whole CPUs, and this is one of a target");
    return reading_end(
        &reading, invocation,
        timehist_text_write(&invocation->out, &reading.tracker, &settings->timehist, style));
}

struct map_settings {
    struct input_settings input;
    struct map_style style;
    enum colour_choice colour;
};

static void release_map(void *parsed)
{
    struct map_settings *settings = parsed;
    sample_filter_deinit(&settings->input.filter);
    VEC_FREE(&settings->style.cpus);
    VEC_FREE(&settings->style.marked_cpus);
    VEC_FREE(&settings->style.marked_tids);
}

#define SETTINGS struct map_settings
static const struct option map_options[] = {
    {OPTION(FLAG, 0, "compact", style.compact), NULL, "give columns only to CPUs that switch"},
    {OPTION(CUSTOM, 0, "cpus", style.cpus), "CPUS", "print only the switches of these CPUs",
     .parse = id_list_option},
    {OPTION(CUSTOM, 0, "task-name", input.filter.comms), "NAMES",
     "print only the switches to and from threads of these names", .parse = comms_parse},
    {OPTION(FLAG, 0, "fuzzy-name", style.fuzzy), NULL, "those may be parts of names"},
    {OPTION(CUSTOM, 0, "color-cpus", style.marked_cpus), "CPUS", "highlight these CPUs",
     .parse = id_list_option},
    {OPTION(CUSTOM, 0, "color-pids", style.marked_tids), "TIDS", "highlight these threads",
     .parse = id_list_option},
    {OPTION(CUSTOM, 0, "color", colour), "WHEN", "highlight always, never or auto (on a terminal)",
     .parse = colour_choice_parse},
    {OPTIONS_OF(input, file_options)},
    {OPTIONS_OF(input, dump_option)},
    {OPTION(FLAG, 'v', "verbose", style.always_names), NULL, "name the thread on every line"},
    {OPTION(FLAG, 'q', "quiet", input.quiet), NULL, "print no warnings"},
    {.release = release_map},
};
#undef SETTINGS

static struct error *map(void *parsed, struct invocation *invocation)
{
    struct map_settings *settings = parsed;
    settings->style.names = settings->input.filter.comms;
    settings->style.colour = colour_is_wanted(settings->colour);
    if (settings->style.fuzzy && !settings->style.names.count)
        return error_usage("--fuzzy-name needs --task-name");
    if (settings->input.dump)
        return input_dump(&settings->input, NULL, invocation);
    AUTO(reading_deinit) struct sched_reading reading = {.input = &settings->input};
    TRY(reading_begin(&reading, invocation));
    return reading_end(&reading, invocation,
                       map_text_write(&invocation->out, &reading.tracker, &settings->style));
}

static const struct command record_subcommand = {
    .name = "sched record",
    .summary = "record the scheduler's switches, wake-ups and moves",
    .usage = "[OPTIONS] [--] [COMMAND [ARGUMENT...]]",
    .description = "Records every CPU until the command ends or Ctrl-C, and takes the options of "
                   "'sonde record'. With --target-only or -p, it records only those threads and "
                   "their wake-ups. With -g, it adds the stacks at which threads stop.",
    .examples = "# the whole machine, for a second\n"
                "sonde sched record -- sleep 1\n"
                "# one command, with its stacks\n"
                "sonde sched record --target-only -g -- ./app",
    .options = record_options,
    .lacks = RECORDING_LACKS("--latency"),
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct sched_record_settings),
    .run = record,
};

static const struct command latency_subcommand = {
    .name = "sched latency",
    .summary = "total how long threads waited for a CPU",
    .usage = "[OPTIONS]",
    .description = "A delay lasts from a thread's wake-up or preemption until it runs. Each row "
                   "has the run time, and the count, mean and longest of the delays. Threads of "
                   "one name share a row, which says how many they are.",
    .examples = "# who had the longest wait, and when?\n"
                "sonde sched latency --sort max",
    .options = latency_options,
    .lacks = "-v,--verbose",
    .settings_size = sizeof(struct latency_settings),
    .run = latency,
};

static const struct command timehist_subcommand = {
    .name = "sched timehist",
    .summary = "print each turn that a thread had on a CPU",
    .usage = "[OPTIONS]",
    .description = "A line is the end of a turn. Its wait time is since the thread's last turn, "
                   "its delay is the part of that in which the thread was ready to run, and its "
                   "run time is the turn itself.",
    .examples = "# one process, with who woke it\n"
                "sonde sched timehist --wakeups --pid 1234\n"
                "# each thread's time asleep, in I/O and preempted\n"
                "sonde sched timehist --summary --state",
    .options = timehist_options,
    .settings_size = sizeof(struct timehist_settings),
    .defaults = &(const struct timehist_settings){.timehist.stack_depth = DEFAULT_STACK_DEPTH,
                                                  .stacks = true},
    .run = timehist,
};

static const struct command map_subcommand = {
    .name = "sched map",
    .summary = "draw what ran on each CPU",
    .usage = "[OPTIONS]",
    .description = "A column is a CPU and a line is a switch, on the CPU that has the star. Two "
                   "characters stand for a thread, a dot for an idle CPU, and a dash for a thread "
                   "that was not asked for.",
    .examples = "# where did the workers run?\n"
                "sonde sched map --compact --task-name worker --fuzzy-name",
    .options = map_options,
    .settings_size = sizeof(struct map_settings),
    .run = map,
};

static struct error *ask_for_subcommand(void *settings, struct invocation *invocation)
{
    return refuse_subcommand(&sched_command, invocation->arguments[0]);
}

const struct command sched_command = {
    .name = "sched",
    .summary = "find when threads waited for a CPU, and why",
    .usage = "record|latency|timehist|map|script [OPTIONS]",
    .description = "'sonde sched record' records the scheduler's events. 'latency' totals each "
                   "thread's waits for a CPU, 'timehist' prints each turn on one, 'map' draws the "
                   "CPUs side by side, and 'script' prints the events. They also read what 'perf "
                   "sched record' wrote, and each has its own --help.",
    .examples = "# which threads waited longest for a CPU in the next second?\n"
                "sonde sched record -- sleep 1\n"
                "sonde sched latency",
    .options = (const struct option[]){{0}},
    .lacks = "-r,--repeat",
    .subcommands = (const struct command *const[]){&record_subcommand, &latency_subcommand,
                                                   &timehist_subcommand, &map_subcommand,
                                                   &sched_script_command, NULL},
    .arguments = ARGUMENTS_SUBCOMMAND,
    .run = ask_for_subcommand,
};

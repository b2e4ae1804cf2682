#include "cli/record.h"

#include "arch/registers.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/capture_options.h"
#include "cli/probing.h"
#include "cli/push_options.h"
#include "view/text/evlist.h"

#include <strings.h>
#include <sys/prctl.h>

enum {
    HIGHEST_ZSTD_LEVEL = 22,
    HIGHEST_PRIORITY = 99
};

static struct error *parse_clock(void *field, const char *text)
{
    static const struct {
        const char *name, *short_name;
        clockid_t id;
    } clocks[] = {
        {"monotonic", "mono", CLOCK_MONOTONIC},
        {"monotonic_raw", "raw", CLOCK_MONOTONIC_RAW},
        {"realtime", "real", CLOCK_REALTIME},
        {"boottime", "boot", CLOCK_BOOTTIME},
        {"tai", "tai", CLOCK_TAI},
    };
    struct sampling_options *sampling = field;
    const char *name = strncasecmp(text, "clock_", strlen("clock_")) ? text : strchr(text, '_') + 1;
    int64_t number = -1;
    bool numeric = parse_i64(text, &number);
    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        if (numeric
                ? number == clocks[i].id
                : !strcasecmp(name, clocks[i].name) || !strcasecmp(name, clocks[i].short_name)) {
            sampling->has_clock = true;
            sampling->clock = clocks[i].id;
            return NULL;
        }
    }
    return error_usage("expected monotonic, monotonic_raw, realtime, boottime or tai, not '%s'",
                       text);
}

static struct error *parse_up_to(int *field, const char *text, int highest)
{
    uint64_t number;
    if (!parse_u64(text, &number) || number > (uint64_t)highest)
        return error_usage("expected a number from 0 to %d, not '%s'", highest, text);
    *field = (int)number;
    return NULL;
}

static struct error *parse_level(void *level, const char *text)
{
    return parse_up_to(level, text + (*text == '='), HIGHEST_ZSTD_LEVEL);
}

static struct error *parse_priority(void *priority, const char *text)
{
    return parse_up_to(priority, text, HIGHEST_PRIORITY);
}

static struct error *parse_bytes(void *bytes, const char *text)
{
    return parse_size(text, bytes) ? NULL
                                   : error_usage("expected a size such as 100M, not '%s'", text);
}

/* As in perf, m is minutes and M is megabytes. */
static struct error *parse_switch(void *field, const char *text)
{
    struct output_options *output = field;
    uint64_t value = 0;
    output->switches = true;
    if (!strcasecmp(text, "signal"))
        return NULL;
    if (!parse_u64(text, &value)) {
        if (!text_ends_with(text, "m") && parse_size(text, &value) && value) {
            output->switch_size = value;
            return NULL;
        }
        if (parse_duration(text, NS_PER_S, &value) && value) {
            output->switch_ns = value;
            return NULL;
        }
    }
    return error_usage("expected signal, a size such as 100M or a time such as 30s, not '%s'",
                       text);
}

static struct error *parse_branches(void *type, const char *text)
{
    return branch_filter_parse(text ? text : "any", type);
}

static struct error *parse_registers(void *field, const char *text)
{
    uint64_t *mask = field;
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec names = {0};
    text_split(text ? text : "", ",", &arena, &names);
    *mask = names.count ? 0 : register_roles(ARCH_HOST)->sample_mask;
    VEC_FOREACH (wanted, &names) {
        const char *known = "";
        uint64_t found = 0;
        for (unsigned bit = 0; bit < 64; bit++) {
            const char *name = register_sample_name(ARCH_HOST, bit);
            known = name ? arena_printf(&arena, "%s %s", known, name) : known;
            found |= (uint64_t)(name && !strcasecmp(name, *wanted)) << bit;
        }
        if (!found)
            return error_usage("'%s' is not one of the registers%s", *wanted, known);
        *mask |= found;
    }
    return NULL;
}

static struct error *parse_synth(void *field, const char *text)
{
    struct live_options *live = field;
    live->no_synth_mappings = !strcasestr(text, "all") && !strcasestr(text, "mmap");
    live->no_synth_tasks = live->no_synth_mappings && !strcasestr(text, "task");
    if (live->no_synth_tasks && strcasecmp(text, "no") != 0 && !strcasestr(text, "cgroup"))
        return error_usage("expected all, mmap, task, cgroup or no, not '%s'", text);
    return NULL;
}

static struct error *choose_yes(void *choice, const char *text)
{
    *(enum tristate *)choice = CHOICE_YES;
    return NULL;
}

static struct error *choose_no(void *choice, const char *text)
{
    *(enum tristate *)choice = CHOICE_NO;
    return NULL;
}

/* For perf's options that ask for what we always do. */
static struct error *always_so(void *field, const char *text)
{
    return NULL;
}

/* perf's threads each drain some rings into a file of their own, so that few samples are lost. */
static struct error *parse_threads(void *field, const char *text)
{
    static const char *const layouts[] = {"", "cpu", "core", "package", "numa"};
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (!strcasecmp(text, layouts[i]))
            return NULL;
    return error_usage("expected cpu, core, package or numa, not '%s'; sonde takes no masks, so "
                       "choose the sampled CPUs with -C and its own with taskset",
                       text);
}

/* By name, which all our threads share. */
static struct error *exclude_ourselves(void *events, const char *text)
{
    char name[TASK_NAME_SIZE] = "";
    prctl(PR_GET_NAME, name);
    AUTO_FREE char *filter = xasprintf("COMM != \"%s\"", name);
    return event_list_filter(events, filter);
}

#define SETTINGS struct record_settings
#define LIVE recorder.live
#define SAMPLING recorder.live.sampling
#define OUTPUT recorder.output
const struct option recording_options[] = {
    {OPTIONS_OF(selection, target_options)},
    {OPTIONS_OF(SAMPLING, rate_and_stack_options)},
    {OPTION(FLAG, 0, "keep-stacks", SAMPLING.keep_stacks), NULL,
     "store the raw stack dumps, and leave unwinding to the reader"},
    {OPTION(FLAG, 0, "wall", SAMPLING.wall), NULL,
     "profile elapsed time: add the time that threads wait, under the stacks that waited"},
    {OPTION(FLAG, 0, "off-cpu", SAMPLING.wall), NULL, "the same as --wall"},
    {OPTION(FLAG, 0, "arguments", LIVE.notes_arguments), NULL,
     "store each process's arguments, for 'sonde report --critical-path'"},
    {OPTION(CUSTOM, 0, "duration", LIVE.run_control.duration_ns), "TIME",
     "stop after this long, such as 10 or 500ms", .parse = seconds_option},
    {OPTIONS_OF(LIVE.run_control, control_options)},
    {OPTION(STRING, 'o', "output", OUTPUT.path), "FILE",
     "write to FILE, or to standard output for - (default perf.data)"},
    {OPTION(CUSTOM, 'z', "compression-level", OUTPUT.compression), "LEVEL",
     "compress with zstd, at a level from 1 (the default) to 22", VALUE_IF_ATTACHED, "1",
     parse_level},
    {OPTION(CUSTOM, 'm', "mmap-pages", LIVE.ring_size), "SIZE",
     "each CPU's ring, or its share of the flight recorder, in pages or as a size",
     .parse = ring_size_option},
    {OPTION(CUSTOM, 'i', "no-inherit", SAMPLING.inherit), NULL,
     "do not follow new threads and children", .parse = choose_no},
    {OPTION(CUSTOM, 0, "per-thread", SAMPLING.inherit), .parse = choose_no},
    {OPTION(CUSTOM, 0, "inherit", SAMPLING.inherit), NULL, "follow them, also with -t",
     .parse = choose_yes},
    {OPTION(CUSTOM, 'k', "clockid", SAMPLING), "CLOCK",
     "the clock of the times (default monotonic)", .parse = parse_clock},
    {OPTION(FLAG, 'q', "quiet", LIVE.run_control.quiet), NULL, "print nothing but errors"},
    {OPTION(COUNT, 'v', "verbose", LIVE.verbose), NULL, "show what was opened; twice, its attrs"},

    {OPTION(FLAG, 0, "overwrite", recorder.overwrite), NULL,
     "be a flight recorder: keep only the latest samples, in memory"},
    {OPTION(CUSTOM, 0, "switch-output", OUTPUT), "WHEN",
     "start a new file on SIGUSR2 (signal), at a size (100M) or after a time (30s)",
     VALUE_IF_ATTACHED, "signal", parse_switch},
    {OPTION(U64, 0, "switch-max-files", OUTPUT.most_files), "N",
     "keep only the last N of those files"},
    {OPTION(FLAG, 0, "timestamp-filename", OUTPUT.timestamped), NULL,
     "add the time to the finished file's name"},
    {OPTION(CUSTOM, 0, "max-size", OUTPUT.most_bytes), "SIZE", "stop once this much is written",
     .parse = parse_bytes},

    {OPTION(CUSTOM, 'b', "branch-any", SAMPLING.branch_sample_type), NULL,
     "sample the last taken branches", .parse = parse_branches},
    {OPTION(CUSTOM, 'j', "branch-filter", SAMPLING.branch_sample_type), "KINDS",
     "sample the last branches of these kinds, such as any_call,u", .parse = parse_branches},
    {OPTION(FLAG, 0, "switch-events", SAMPLING.switch_events), NULL, "record context switches"},
    {OPTION(FLAG, 's', "stat", SAMPLING.thread_counts), NULL,
     "record each thread's count of each event, for 'sonde report -T'"},
    {OPTION(FLAG, 0, "namespaces", SAMPLING.namespaces), NULL, "record each thread's namespaces"},
    {OPTION(FLAG, 'd', "data", fields.data), NULL,
     "sample data addresses, and record data mappings"},
    {OPTION(FLAG, 0, "data-mmap", SAMPLING.data_mappings), NULL, "record data mappings"},
    {OPTION(FLAG, 0, "sample-mem-info", fields.memory), NULL, "sample where data came from"},
    {OPTION(FLAG, 0, "phys-data", fields.physical), NULL, "sample physical data addresses"},
    {OPTION(FLAG, 0, "data-page-size", fields.data_page_size), NULL, "sample data page sizes"},
    {OPTION(FLAG, 0, "code-page-size", fields.code_page_size), NULL, "sample code page sizes"},
    {OPTION(FLAG, 0, "all-cgroups", fields.cgroup), NULL, "sample the cgroup, for --sort cgroup"},
    {OPTION(FLAG, 0, "sample-cpu", fields.cpu), NULL, "sample the CPU"},
    {OPTION(FLAG, 0, "sample-identifier", fields.identifier), NULL, "sample the event's id"},
    {OPTION(FLAG, 0, "no-timestamp", recorder.no_time), NULL, "leave the time out of samples"},
    {OPTION_CUSTOM, 'T', .help = "sample the time, as is the default", .parse = always_so},
    {OPTION(FLAG, 'P', "period", fields.period), NULL, "sample the period, also when it is fixed"},
    {OPTION(FLAG, 'R', "raw-samples", fields.raw), NULL, "sample the raw data of every event"},
    {OPTION(FLAG, 'W', "weight", fields.weight), NULL, "sample the hardware's weight"},
    {OPTION(FLAG, 0, "transaction", fields.transaction), NULL, "sample transaction flags"},
    {OPTION(CUSTOM, 'I', "intr-regs", SAMPLING.interrupt_registers), "NAMES",
     "sample the registers at the interrupt", VALUE_IF_ATTACHED, .parse = parse_registers},
    {OPTION(CUSTOM, 0, "user-regs", SAMPLING.user_registers), "NAMES", "sample the user registers",
     VALUE_IF_ATTACHED, .parse = parse_registers},
    {OPTION(FLAG, 0, "running-time", SAMPLING.running_time), NULL,
     "add enabled and running times to sampled counts"},
    {OPTION(FLAG, 'n', "no-samples", SAMPLING.no_samples), NULL, "record only tasks and mappings"},
    {OPTION(FLAG, 0, "all-user", SAMPLING.user_only), NULL, "sample only user space"},
    {OPTION(FLAG, 0, "all-kernel", SAMPLING.kernel_only), NULL, "sample only the kernel"},
    {OPTION(FLAG, 0, "user-callchains", SAMPLING.user_chains_only), NULL,
     "leave kernel frames out of stacks"},
    {OPTION(FLAG, 0, "kernel-callchains", SAMPLING.kernel_chains_only), NULL,
     "leave user frames out of stacks"},

    {OPTION(FLAG, 0, "strict-freq", SAMPLING.strict_frequency), NULL,
     "fail if the kernel does not allow the frequency"},
    {OPTION(CUSTOM, 'r', "realtime", LIVE.realtime_priority), "PRIORITY",
     "drain the rings at this SCHED_FIFO priority", .parse = parse_priority},
    {OPTION(FLAG, 0, "no-buffering", no_buffering), NULL, "pass records on every millisecond"},
    {OPTION(CUSTOM, 0, "synth", LIVE), "WHAT",
     "what to record of running processes: all, mmap, task, cgroup or no", .parse = parse_synth},
    {OPTION(FLAG, 0, "no-bpf-event", LIVE.no_synth_programs), NULL,
     "do not record the names of the eBPF programs that are already loaded"},
    {OPTION(FLAG, 'N', "no-buildid-cache", recorder.no_cache), NULL,
     "copy no binaries to the cache"},
    {OPTION(FLAG, 'B', "no-buildid", recorder.no_names), NULL,
     "copy no binaries, and store no function names in the file"},
    {OPTION_CUSTOM, 0, "buildid-all", .help = "record every binary's build-id, as always",
     .parse = always_so},
    {OPTION_CUSTOM, 0, "buildid-mmap", .parse = always_so},
    {OPTION_CUSTOM, 0, "timestamp-boundary",
     .help = "store the times of the first and last samples, as always", .parse = always_so},
    {OPTION_CUSTOM, 0, "aio", 0, "N", "write apart from draining the rings, as always",
     VALUE_IF_ATTACHED, .parse = always_so},
    {OPTION_CUSTOM, 0, "threads", 0, "LAYOUT",
     "drain the rings on a thread of their own, as always; the output is still one file",
     VALUE_IF_ATTACHED, "cpu", parse_threads},
    {OPTION_CUSTOM, 0, "tail-synthesize",
     .help = "have the tasks and mappings of the end in the file, as always", .parse = always_so},
    {OPTION(FLAG, 0, "dry-run", dry_run), NULL, "check the options and exit"},
    {0},
};

static const struct option options[] = {
    {OPTIONS_OF(selection, probing_options)},
    {OPTION(STRING, 'x', NULL, selection.probed_program), "PATH", "the same as --exec"},
    {OPTION(CUSTOM, 0, "exclude-perf", selection.events), NULL,
     "leave our own hits out of the tracepoints of the last -e", .parse = exclude_ourselves},
    {OPTION(FLAG, 0, "latency", SAMPLING.switch_events), NULL,
     "record what 'report --latency' needs: when each thread ran"},
    {OPTION_GROUP, .group = recording_options},
    {OPTIONS_OF(push, push_options)},
    {OPTIONS_OF(push, push_spool_options)},
    {0},
};

static uint64_t chosen_fields(const struct record_settings *settings)
{
    __typeof__(settings->fields) chosen = settings->fields;
    bool address = chosen.data || chosen.physical || chosen.data_page_size;
    uint64_t weight = chosen.latencies ? PERF_SAMPLE_WEIGHT_STRUCT : PERF_SAMPLE_WEIGHT;
    return (address ? PERF_SAMPLE_ADDR : 0) |
           (chosen.data || chosen.memory ? PERF_SAMPLE_DATA_SRC : 0) |
           (chosen.physical ? PERF_SAMPLE_PHYS_ADDR : 0) |
           (chosen.data_page_size ? PERF_SAMPLE_DATA_PAGE_SIZE : 0) |
           (chosen.code_page_size ? PERF_SAMPLE_CODE_PAGE_SIZE : 0) |
           (chosen.cpu || chosen.raw ? PERF_SAMPLE_CPU : 0) |
           (chosen.identifier ? PERF_SAMPLE_IDENTIFIER : 0) |
           (chosen.cgroup ? PERF_SAMPLE_CGROUP : 0) | (chosen.period ? PERF_SAMPLE_PERIOD : 0) |
           (chosen.raw ? PERF_SAMPLE_RAW : 0) | (chosen.weight ? weight : 0) |
           (chosen.transaction ? PERF_SAMPLE_TRANSACTION : 0);
}

void record_settings_apply(struct record_settings *settings, const struct invocation *invocation)
{
    struct live_options *live = &settings->recorder.live;
    live->selection = &settings->selection;
    live->command = invocation->arguments;
    live->describe = evlist_describe_live;
    live->command_line = invocation->command_line;
    live->tick_ms = settings->no_buffering ? 1 : 0;
    live->sampling.sample_type = chosen_fields(settings);
    live->sampling.data_mappings |= settings->fields.data;
}

struct error *record_run(void *parsed, struct invocation *invocation)
{
    struct record_settings *settings = parsed;
    struct live_options *live = &settings->recorder.live;
    AUTO_PTR(temporary_probes_destroy) struct temporary_probes *probes = NULL;
    TRY(probing_start(&settings->selection, *invocation->arguments, live->run_control.quiet, false,
                      &probes));
    if (settings->dry_run)
        return push_options_try(&settings->push);
    record_settings_apply(settings, invocation);
    live->sampling.clock_for_cycles = true;
    AUTO_PTR(pusher_destroy) struct pusher *pusher = NULL;
    TRY(push_prepare_recorder(&settings->push, &settings->recorder, &pusher));
    struct recorder_result result;
    TRY(recorder_run(&settings->recorder, &result));
    temporary_probes_destroy(STEAL(probes));
    pusher_destroy(STEAL(pusher));
    if (settings->afterwards)
        TRY(settings->afterwards(settings, invocation));
    if (result.by_signal)
        exit_if_interrupted(result.status);
    invocation->status = result.status;
    return NULL;
}

const struct command record_command = {
    .name = "record",
    .summary = "sample a command, processes or CPUs into perf.data",
    .usage = "[OPTIONS] [--] [COMMAND [ARGUMENT...]]",
    .description =
        "Runs the command and samples it with its threads and children, until it ends or Ctrl-C. "
        "Its exit status is passed on. Beside another target, a command only sets how long to "
        "record. With neither, every CPU is sampled.\n\n"
        "With -g, stacks are unwound while recording and stored as call chains. That needs no "
        "frame pointers and no privilege, and no stack memory reaches the file.\n\n"
        "The file opens at any moment, also after the recorder is killed. An existing one is kept "
        "as FILE.old.",
    .examples = "# whole stacks of a command\n"
                "sonde record -g -- make -j8\n"
                "# ten seconds of a running process, with the time that it waits\n"
                "sonde record --wall -p 1234 -- sleep 10\n"
                "# keep the latest samples, and write them out on each SIGUSR2\n"
                "sonde record -g --overwrite --switch-output -p 1234",
    .options = options,
    .lacks = RECORDING_LACKS(""),
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct record_settings),
    .run = record_run,
};

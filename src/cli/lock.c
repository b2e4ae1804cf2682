#include "base/file.h"
#include "base/text.h"
#include "cli/capture_options.h"
#include "cli/input.h"
#include "cli/record.h"
#include "cli/script.h"
#include "cli/unsupported.h"
#include "perfdata/reader.h"
#include "sched/lock_contention.h"
#include "view/sched/lock_text.h"

#include <errno.h>
#include <inttypes.h>

enum {
    DEFAULT_STACK_DEPTH = 8,
    CLOCK_FREQUENCY = 10 /* --wall cannot do without one, and its samples are not used */
};

struct lock_record_settings {
    struct record_settings record;
    bool owners, no_futexes;
};

#define SETTINGS struct lock_record_settings
static const struct option record_options[] = {
    {OPTION(FLAG, 0, "lock-owner", owners), NULL,
     "record wake-ups, which tell who held the locks; a program's futexes imply this"},
    {OPTION(FLAG, 0, "no-futexes", no_futexes), NULL, "leave out the program's own locks"},
    {OPTIONS_OF(record.selection, event_options)},
    {OPTIONS_OF(record, recording_options)},
    {0},
};
#undef SETTINGS

/* Whether the target is a program, whose own locks can be followed. */
static bool follows_program(const struct capture_selection *selection, bool has_command)
{
    return (has_command || selection->pids.count || selection->tids.count) &&
           !selection->all_cpus && !selection->in_cgroup && !selection->cgroups.count;
}

static struct error *select_events(struct record_settings *settings, bool owners, bool futexes)
{
    struct live_options *live = &settings->recorder.live;
    struct error *error = kernel_locks_select(&settings->selection.events, owners);
    live->sampling.outside_wakeups = owners;
    if (!futexes)
        return error;
    live->sampling.wall = true;
    if (!live->sampling.frequency && !live->sampling.period)
        live->sampling.frequency = CLOCK_FREQUENCY;
    if (!error || error->code != ENOENT)
        return error;
    if (!live->run_control.quiet)
        notice("only the program's own locks are seen, since %s", error->message);
    error_free(error);
    return NULL;
}

static struct error *record(void *parsed, struct invocation *invocation)
{
    struct lock_record_settings *settings = parsed;
    if (settings->record.selection.cpus)
        return error_usage("a wait may end on any CPU, so record with -a instead of -C");
    bool futexes = !settings->no_futexes &&
                   follows_program(&settings->record.selection, invocation->argument_count);
    TRY(select_events(&settings->record, settings->owners || futexes, futexes));
    return record_run(&settings->record, invocation);
}

struct contention_settings {
    struct input_settings input;
    struct record_settings record;
    bool is_live, by_thread, by_address, by_owner;
    struct lock_query query;
    struct lock_figures order;
    struct lock_style style;
    const char *output;
    string_vec locks, functions; /* each a list, as typed */
};

static void release_contention(void *parsed)
{
    struct contention_settings *settings = parsed;
    selection_deinit(&settings->record.selection);
    sample_filter_deinit(&settings->input.filter);
    VEC_FREE(&settings->query.cpus);
    VEC_FREE(&settings->query.locks);
    VEC_FREE(&settings->query.functions);
}

#define SETTINGS struct contention_settings
static const struct option contention_options[] = {
    {OPTION(FLAG, 't', "threads", by_thread), NULL, "total by the thread that waited"},
    {OPTION(FLAG, 'l', "lock-addr", by_address), NULL, "total by the lock"},
    {OPTION(FLAG, 'o', "lock-owner", by_owner), NULL, "total by the thread that held the lock"},
    {OPTION(FLAG, 'v', "verbose", query.by_stack), NULL,
     "total by the caller's or the owner's whole stack, and print it"},
    {OPTION(CUSTOM, 'k', "key", order), "FIGURE",
     "sort by contended, wait_total (the default), wait_max, wait_min or avg_wait",
     .parse = lock_figures_parse},
    {OPTION(CUSTOM, 'F', "field", style.columns), "FIGURES",
     "print these figures (default all but wait_min)", .parse = lock_figures_parse},
    {OPTION(U64, 'E', "entries", style.most_rows), "N", "print only the first N rows"},
    {OPTION(STRING, 'x', "field-separator", style.separator), "TEXT",
     "separate the columns with TEXT, and print times in nanoseconds"},
    {OPTION(STRING, 0, "output", output), "FILE", "write the table to FILE"},
    {OPTION(CUSTOM, 'Y', "type-filter", query.types), "TYPES",
     "only these types of locks, such as spinlock,mutex,rwsem:W", .parse = lock_types_parse},
    {OPTION(STRINGS, 'L', "lock-filter", locks), "LOCKS",
     "only the locks with these addresses or names"},
    {OPTION(STRINGS, 'S', "callstack-filter", functions), "NAMES",
     "only the waits under a function whose name holds one of these"},
    {OPTION(CUSTOM, 0, "max-stack", query.stack_depth), "N", "keep N frames of a stack (default 8)",
     .parse = stack_depth_option},
    {OPTION(INT, 0, "stack-skip", query.stack_skip), "N",
     "take the caller from N frames above the one that asked for the lock"},

    {OPTION(STRINGS, 'p', "pid", record.selection.pids), "PIDS", "watch these running processes"},
    {OPTION(FLAG, 0, "descendants", record.selection.descendants), NULL,
     "with -p, also their children that already run, and theirs"},
    {OPTION(STRINGS, 0, "tid", record.selection.tids), "TIDS", "watch these running threads"},
    {OPTION(FLAG, 'a', "all-cpus", record.selection.all_cpus), NULL,
     "watch all that runs on every CPU"},
    {OPTION(CUSTOM, 'C', "cpu", query.cpus), "CPUS", "watch the waits that begin on these CPUs",
     .parse = id_list_option},
    {OPTION(FLAG, 'b', "use-bpf", is_live), NULL,
     "watch instead of reading a recording, as any target implies"},
    {OPTION(CUSTOM, 'm', "mmap-pages", record.recorder.live.ring_size), "SIZE",
     "each CPU's ring, in pages or as a size", .parse = ring_size_option},

    {OPTION(FLAG, 'q', "quiet", input.quiet), NULL, "print no heading and no warnings"},
    {OPTION(STRING, 0, "kallsyms", input.profile.names.kallsyms), "FILE",
     "take the kernel's symbols from FILE"},
    {OPTION(STRING, 0, "vmlinux", input.profile.names.vmlinux), "FILE", "the kernel's image"},
    {OPTIONS_OF(input, file_options)},
    {OPTIONS_OF(input, dump_option)},
    {.release = release_contention},
};
#undef SETTINGS

/* What the rows are sorted by is always shown. */
static void complete_columns(struct lock_figures *columns, const struct lock_figures *order)
{
    if (!columns->count)
        *columns = (struct lock_figures){
            {LOCK_CONTENDED, LOCK_WAIT_TOTAL, LOCK_WAIT_MAX, LOCK_AVERAGE_WAIT}, 4};
    for (size_t i = 0; i < order->count; i++) {
        size_t place = 0;
        while (place < columns->count && columns->items[place] != order->items[i])
            place++;
        columns->items[place] = order->items[i];
        columns->count = MAX(columns->count, place + 1);
    }
}

static struct error *complete_query(struct contention_settings *settings)
{
    struct lock_query *query = &settings->query;
    if (settings->by_address && (settings->by_thread || settings->by_owner))
        return error_usage("--lock-addr cannot be combined with --threads or --lock-owner");
    if (settings->by_owner)
        query->grouping = LOCKS_BY_OWNER;
    else if (settings->by_thread)
        query->grouping = LOCKS_BY_THREAD;
    else if (settings->by_address)
        query->grouping = LOCKS_BY_ADDRESS;
    query->by_stack &= query->grouping == LOCKS_BY_CALLER || query->grouping == LOCKS_BY_OWNER;
    if (query->stack_skip < 0)
        return error_usage("--stack-skip: expected a number of 0 or more");
    const char *separator = settings->style.separator;
    if (separator && (!*separator || strpbrk(separator, ":+.")))
        return error_usage("--field-separator: expected text without ':', '+' and '.', which the "
                           "fields hold");
    VEC_FOREACH (list, &settings->locks)
        text_split(*list, ", ", &settings->input.filter.arena, &query->locks);
    VEC_FOREACH (list, &settings->functions)
        text_split(*list, ", ", &settings->input.filter.arena, &query->functions);
    complete_columns(&settings->style.columns, &settings->order);
    settings->style.no_heading = settings->input.quiet;
    return NULL;
}

/* The recorder is what follows futexes and unwinds their stacks, so this goes through a file. It
 * has no name, and so is gone however we end. */
static struct error *watch_program(struct contention_settings *settings,
                                   struct invocation *invocation, struct lock_contention *found)
{
    struct recorder_options *recorder = &settings->record.recorder;
    TRY(select_events(&settings->record, settings->by_owner, true));
    const char *folder;
    AUTO_CLOSE int fd = file_open_temporary(&folder);
    if (fd < 0)
        return error_hint(error_errno(errno, "cannot make a temporary file in %s", folder),
                          "set TMPDIR to another folder, or use 'sonde lock record'");
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    recorder->output.path = path;
    recorder->no_cache = recorder->no_summary = true;
    struct recorder_result result;
    TRY(recorder_run(recorder, &result));
    invocation->status = result.status;
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    TRY(reader_open(path, &reader));
    struct record_source *source = reader_source(reader);
    source->recording->name = "the target's recording";
    TRY(lock_contention_read(found, &settings->query, &settings->input.profile.names, source,
                             path));
    if (!found->has_program_locks && !settings->input.quiet)
        notice("the program's own locks are not seen, since that takes eBPF and the kernel's BTF");
    return NULL;
}

static struct error *watch(struct contention_settings *settings, struct invocation *invocation,
                           struct lock_contention *found)
{
    if (settings->input.paths.count)
        return error_usage("give either a recording or something to watch");
    record_settings_apply(&settings->record, invocation);
    struct live_options *live = &settings->record.recorder.live;
    live->run_control.quiet = settings->input.quiet;
    live->stdout_to_stderr = settings->style.separator && !settings->output;
    TRY(catalog_check_options(&settings->input.profile.names));
    /* A wait may end on any CPU. */
    struct capture_selection *selection = live->selection;
    bool by_cpu = settings->query.cpus.count;
    selection->all_cpus |= by_cpu && !selection->pids.count && !selection->tids.count;
    if (!by_cpu && follows_program(selection, invocation->argument_count) &&
        lock_query_has_type(&settings->query, LOCK_TYPE_FUTEX))
        return watch_program(settings, invocation, found);
    if (settings->query.types == 1U << LOCK_TYPE_FUTEX)
        return error_usage("futexes are followed for a command, -p or --tid, without -a and -C");
    return lock_contention_watch(found, &settings->query, &settings->input.profile.names, live,
                                 &invocation->status);
}

static struct error *contention(void *parsed, struct invocation *invocation)
{
    struct contention_settings *settings = parsed;
    struct input_settings *input = &settings->input;
    const struct capture_selection *selection = &settings->record.selection;
    TRY(complete_query(settings));
    AUTO(out_deinit) struct out out = {0};
    AUTO(lock_contention_deinit) struct lock_contention found = {0};
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    bool is_live = settings->is_live || invocation->argument_count || selection->pids.count ||
                   selection->tids.count || selection->all_cpus || settings->query.cpus.count;
    if (input->dump && (is_live || settings->output))
        return error_usage(
            "-D prints a recording on standard output: leave out --output, and record "
            "a target with 'sonde lock record'");
    if (input->dump)
        return input_dump(input, NULL, invocation);
    if (!is_live)
        TRY(input_open(input, &reader));
    TRY(out_open(&out, settings->output));
    TRY(is_live ? watch(settings, invocation, &found)
                : lock_contention_read(&found, &settings->query, &input->profile.names,
                                       reader_source(reader), input->paths.items[0]));
    lock_totals_sort(&found.totals, &settings->order);
    lock_text_write(&out, &found.totals, settings->query.grouping, settings->query.by_stack,
                    &settings->style);
    TRY(out_finish(&out));
    if (input->quiet)
        return NULL;
    if (reader)
        input_warn_of_caveat(input, reader);
    if (pipeline_lost(&found.records))
        notice("%" PRIu64 " events were lost, and %" PRIu64 " waits near them are left out\n"
               "enlarge the buffers with -m",
               pipeline_lost(&found.records), found.untimed);
    return NULL;
}

static const struct command record_subcommand = {
    .name = "lock record",
    .summary = "record each wait for a lock",
    .usage = "[OPTIONS] [--] [COMMAND [ARGUMENT...]]",
    .description =
        "Records the waits for the kernel's locks, with their stacks, and for a command or -p also "
        "those for the program's own. It takes the options of 'sonde record'.",
    .examples = "# the whole machine, for a second\n"
                "sonde lock record -a -- sleep 1",
    .options = record_options,
    .lacks = RECORDING_LACKS("--latency"),
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct lock_record_settings),
    .run = record,
};

static const struct command contention_subcommand = {
    .name = "lock contention",
    .summary = "total the waits for locks, by caller, thread, lock or owner",
    .usage = "[OPTIONS] [--] [COMMAND [ARGUMENT...]]",
    .description = "Watches a command, -p or -a until it ends or Ctrl-C. For a command or -p, it "
                   "shows the program's own locks too. With no target, it "
                   "reads what 'sonde lock record' or 'perf lock record' wrote.",
    .examples = "# which code in the kernel waits, in the next second?\n"
                "sonde lock contention -a -- sleep 1\n"
                "# who held the locks that a process waited for?\n"
                "sonde lock contention --lock-owner -p 1234",
    .options = contention_options,
    .lacks = "-G,--cgroup-filter -J,--inject-delay --lock-cgroup "
             "-M,--map-nr-entries",
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct contention_settings),
    .defaults = &(const struct contention_settings){.query.stack_depth = DEFAULT_STACK_DEPTH},
    .run = contention,
};

static struct error *ask_for_subcommand(void *settings, struct invocation *invocation)
{
    return refuse_subcommand(&lock_command, invocation->arguments[0]);
}

const struct command lock_command = {
    .name = "lock",
    .summary = "find the locks that threads wait for, and who holds them",
    .usage = "record|contention|script [OPTIONS]",
    .description = "'sonde lock contention' totals the waits for locks, live or from what 'sonde "
                   "lock record' wrote, and 'sonde lock script' prints that recording's events. "
                   "Each has its own --help.",
    .examples = "# the locks that a command waits for\n"
                "sonde lock contention -- ./app",
    .options = (const struct option[]){{0}},
    .lacks = "-c,--combine-locks -m,--map",
    .subcommands = (const struct command *const[]){&record_subcommand, &contention_subcommand,
                                                   &lock_script_command, NULL},
    .arguments = ARGUMENTS_SUBCOMMAND,
    .run = ask_for_subcommand,
};

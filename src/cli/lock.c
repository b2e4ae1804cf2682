#include "base/text.h"
#include "cli/capture_options.h"
#include "cli/input.h"
#include "cli/record.h"
#include "cli/script.h"
#include "cli/unsupported.h"
#include "perfdata/reader.h"
#include "sched/lock_contention.h"
#include "sched/lock_types.h"
#include "view/sched/lock_text.h"

#include <inttypes.h>

enum {
    DEFAULT_STACK_DEPTH = 8
};

struct lock_record_settings {
    struct record_settings record;
    bool owners;
};

#define SETTINGS struct lock_record_settings
static const struct option record_options[] = {
    {OPTION(FLAG, 0, "lock-owner", owners), NULL,
     "also record wake-ups, which tell who held the kernel's locks"},
    {OPTIONS_OF(record.selection, event_options)},
    {OPTIONS_OF(record, recording_options)},
    {0},
};
#undef SETTINGS

static struct error *record(void *parsed, struct invocation *invocation)
{
    struct lock_record_settings *settings = parsed;
    TRY(kernel_locks_select(&settings->record.selection.events, settings->owners));
    settings->record.recorder.names_wakers = settings->owners;
    return record_run(&settings->record, invocation);
}

struct contention_settings {
    struct input_settings input;
    struct capture_selection selection;
    struct live_options live;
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
    selection_deinit(&settings->selection);
    sample_filter_deinit(&settings->input.filter);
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

    {OPTION(STRINGS, 'p', "pid", selection.pids), "PIDS", "watch these running processes"},
    {OPTION(STRINGS, 0, "tid", selection.tids), "TIDS", "watch these running threads"},
    {OPTION(FLAG, 'a', "all-cpus", selection.all_cpus), NULL, "watch all that runs on every CPU"},
    {OPTION(STRING, 'C', "cpu", selection.cpus), "CPUS", "watch only these CPUs, such as 0,2-3"},
    {OPTION(FLAG, 'b', "use-bpf", is_live), NULL,
     "watch instead of reading a recording, as any target implies"},
    {OPTION(CUSTOM, 'm', "mmap-pages", live.ring_size), "SIZE",
     "each CPU's ring, in pages or as a size", .parse = ring_size_option},

    {OPTION(FLAG, 'q', "quiet", input.quiet), NULL, "print no heading and no warnings"},
    {OPTION(STRING, 0, "kallsyms", input.profile.names.kallsyms), "FILE",
     "take the kernel's symbols from FILE"},
    {OPTION(STRING, 0, "vmlinux", input.profile.names.vmlinux), "FILE", "the kernel's image"},
    {OPTIONS_OF(input, file_options)},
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

static struct error *watch(struct contention_settings *settings, struct invocation *invocation,
                           struct lock_contention *found)
{
    if (settings->input.paths.count)
        return error_usage("give either a recording or something to watch");
    struct live_options *live = &settings->live;
    live->selection = &settings->selection;
    live->command = invocation->arguments;
    live->run_control.quiet = settings->input.quiet;
    live->stdout_to_stderr = settings->style.separator && !settings->output;
    TRY(catalog_check_options(&settings->input.profile.names));
    return lock_contention_watch(found, &settings->query, &settings->input.profile.names, live,
                                 &invocation->status);
}

static struct error *contention(void *parsed, struct invocation *invocation)
{
    struct contention_settings *settings = parsed;
    struct input_settings *input = &settings->input;
    const struct capture_selection *selection = &settings->selection;
    TRY(complete_query(settings));
    AUTO(out_deinit) struct out out = {0};
    AUTO(lock_contention_deinit) struct lock_contention found = {0};
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    bool is_live = settings->is_live || invocation->argument_count || selection->pids.count ||
                   selection->tids.count || selection->all_cpus || selection->cpus;
    if (!is_live)
        TRY(input_open(input, &reader));
    TRY(out_open(&out, settings->output));
    TRY(is_live ? watch(settings, invocation, &found)
                : lock_contention_read(&found, &settings->query, &input->profile.names,
                                       reader_source(reader), input->paths.items[0]));
    lock_totals_sort(&found.kernel, &settings->order);
    lock_text_write(&out, &found.kernel, settings->query.grouping, settings->query.by_stack,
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
    .description = "Records the waits of a command, of -p or of -a for the kernel's locks, with "
                   "their stacks. It takes the options of 'sonde record'.",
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
    .description = "Watches a command, -p or -a until it ends or Ctrl-C. With none of them, it "
                   "reads what 'sonde lock record' or 'perf lock record' wrote.",
    .examples = "# which code in the kernel waits, in the next second?\n"
                "sonde lock contention -a -- sleep 1\n"
                "# who held the locks that a process waited for?\n"
                "sonde lock contention --lock-owner -p 1234",
    .options = contention_options,
    .lacks = "-D,--dump-raw-trace -G,--cgroup-filter -J,--inject-delay --lock-cgroup "
             "-M,--map-nr-entries",
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct contention_settings),
    .defaults = &(const struct contention_settings){.query.stack_depth = DEFAULT_STACK_DEPTH},
    .run = contention,
};

static struct error *ask_for_subcommand(void *settings, struct invocation *invocation)
{
    return refuse_subcommand(&lock_command, "info report", invocation->arguments[0]);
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
    .lacks = "-c,--combine-locks -D,--dump-raw-trace -m,--map",
    .subcommands = (const struct command *const[]){&record_subcommand, &contention_subcommand,
                                                   &lock_script_command, NULL},
    .arguments = ARGUMENTS_SUBCOMMAND,
    .run = ask_for_subcommand,
};

#include "view/script/script.h"
#include "base/text.h"
#include "cli/canned_scripts.h"
#include "cli/header_options.h"
#include "cli/script.h"
#include "perfdata/count_note.h"
#include "view/script/script_counts.h"

struct script_settings {
    struct input_settings input;
    struct header_settings summary;
    struct script_options script;
    const char *stop;
};

#define SETTINGS struct script_settings

static const struct option options[] = {
    {OPTIONS_OF(input, input_options)},
    {OPTION(CUSTOM, 'F', "fields", script.fields), "[TYPE:]FIELDS",
     "what to print, or with + and - what to add and remove, for all events or those of the type "
     "hw, sw, trace, raw or break: comm, pid, tid, cpu, misc, tod, time, period, event, trace, "
     "addr, data_src, weight, ins_lat, retire_lat, cgroup, ip, sym, symoff, dso, dsoff, srcline, "
     "iregs, uregs, brstack, brstacksym, brstackoff, phys_addr, data_page_size, code_page_size",
     .parse = script_fields_parse},
    {OPTION(FLAG, 0, "json", script.json), NULL, "print one JSON object a line"},
    {OPTIONS_OF(input, dump_option)},
    {OPTION(FLAG, 0, "dump-unsorted-raw-trace", script.as_stored), NULL,
     "the same in the order of the file"},
    {OPTION(FLAG, 'G', "hide-call-graph", script.hide_stacks), NULL,
     "print the sampled address instead of the stack"},
    {OPTIONS_OF(input, stack_options)},
    {OPTION(STRING, 0, "stop-bt", stop), "NAMES", "end each stack at one of these functions"},
    {OPTION(FLAG, 0, "ns", script.nanoseconds), NULL, "print times to the nanosecond"},
    {OPTION(FLAG, 0, "reltime", script.since_start), NULL, "count times from the first sample"},
    {OPTION(FLAG, 0, "deltatime", script.since_previous), NULL,
     "count each time from the sample before"},
    {OPTIONS_OF(summary, header_options)},
    {OPTION(FLAG, 0, "show-task-events", script.records.tasks), NULL,
     "also print forks, exits and changes of name"},
    {OPTION(FLAG, 0, "show-mmap-events", script.records.mappings), NULL, "also print mappings"},
    {OPTION(FLAG, 0, "show-switch-events", script.records.switches), NULL,
     "also print context switches"},
    {OPTION(FLAG, 0, "show-namespace-events", script.records.namespaces), NULL,
     "also print changes of namespace"},
    {OPTION(FLAG, 0, "show-cgroup-events", script.records.cgroups), NULL, "also print new cgroups"},
    {OPTION(FLAG, 0, "show-lost-events", script.records.losses), NULL, "also print losses"},
    {OPTION(FLAG, 0, "show-round-events", script.records.rounds), NULL,
     "also print the ends of the recorder's rounds"},
    {OPTION(FLAG, 0, "show-bpf-events", script.records.bpf), NULL, "also print BPF programs"},
    {OPTION(FLAG, 0, "show-text-poke-events", script.records.text_pokes), NULL,
     "also print changes to the kernel's code"},
    {OPTIONS_OF(input, filter_options)},
    {OPTION(STRING, 0, "switch-on", script.switch_on), "EVENT", "print only after this event"},
    {OPTION(STRING, 0, "switch-off", script.switch_off), "EVENT", "stop printing at this event"},
    {OPTION(FLAG, 0, "show-on-off-events", script.show_switching), NULL,
     "also print the two events that switch"},
    {0},
};

static struct error *print_counts(const struct script_settings *settings,
                                  struct perfdata_reader *reader, struct out *out)
{
    const struct sample_filter *filter = &settings->input.filter;
    const struct script_fields *fields = &settings->script.fields;
    bool chooses = settings->script.json || filter->comms.count || filter->pids.count ||
                   filter->tids.count || filter->cpus.count || filter->time || filter->test ||
                   sample_filter_looks_at_functions(filter);
    for (size_t i = 0; i < CLASS_COUNT; i++)
        chooses |= fields->by_class[i].added || fields->by_class[i].removed;
    if (chooses)
        return error_usage("%s holds counts, and -F, --json and filters are for samples; see "
                           "'sonde stat report --help'",
                           reader_source(reader)->recording->name);
    TRY(script_write_counts(out, reader));
    input_warn_of_caveat(&settings->input, reader);
    return NULL;
}

static struct error *run(void *argument, struct invocation *invocation)
{
    struct script_settings *settings = argument;
    struct input_settings *input = &settings->input;
    struct script_options *script = &settings->script;
    if (invocation->argument_count)
        return canned_script_run(invocation);
    if (script->since_start && script->since_previous)
        return error_usage("give either --reltime or --deltatime");
    input->dump |= script->as_stored;
    if (script->json && (input->dump || settings->summary.header || settings->summary.header_only))
        return error_usage("--json prints only JSON: leave out -D and --header");
    if (script->as_stored && (script->since_start || script->since_previous))
        return error_usage("--reltime and --deltatime need the samples in time order: use -D");
    struct perfdata_reader *reader;
    TRY(input_open(input, &reader));
    AUTO(input_pass_deinit) struct input_pass pass = {0};
    TRY(input_pass_begin(&pass, input, reader));
    struct record_source *source = reader_source(reader);
    TRY(script_fields_check(&script->fields, source->recording));
    if (!source->live)
        invocation->pager = pager_start();
    bool done;
    TRY(header_print(&settings->summary, input, reader, &done));
    if (done)
        return NULL;

    if (recording_has_counts(source->recording) && !input->dump)
        return print_counts(settings, reader, &invocation->out);

    AUTO_VEC string_vec stop = {0};
    text_split(settings->stop ? settings->stop : "", ",", &input->filter.arena, &stop);
    AUTO(dump_deinit) struct record_dump dump = {0};
    if (input->dump) {
        dump_init(&dump, reader, &pass.pipeline, &input->filter);
        script->dump = &dump;
    }
    script->filter = &input->filter;
    script->frames = (struct frame_style){.no_inline = input->profile.no_inline,
                                          .full_paths = input->profile.full_paths,
                                          .max_stack = input->profile.max_stack,
                                          .stop = &stop};
    struct out *out = &invocation->out;
    return input_pass_end(&pass, input, out, script_write(out, &pass.pipeline, script));
}

static const char lacks[] =
    "-s,--script -g,--gen-script -l,--list -a,--all-cpus -L,--Latency "
    "--debug-mode --dlfilter --dlarg --list-dlfilters --itrace "
    "--call-trace --call-ret-trace --insn-trace --xed --graph-function --max-blocks "
    "--addr-range --per-event-dump --show-kernel-path --stitch-lbr "
    "--guest-code --guestkallsyms --guestmodules --guestmount --guestvmlinux "
    "--demangle-kernel --merge-callchains";

const struct command script_command = {
    .name = "script",
    .summary = "print each sample of a recording",
    .usage = "[OPTIONS]",
    .description = "Prints the samples in time order, with their stacks and their tracepoints' "
                   "fields, in the layout of `perf script`, which flame graph tools read.\n\n"
                   "'sonde script flamegraph [RECORD-OPTIONS] COMMAND' records and writes "
                   "flamegraph.html, as 'script record' and 'script report' do in two steps. So "
                   "does 'gecko', for the Firefox Profiler.",
    .examples = "# every sample, with its stack\n"
                "sonde script -i perf.data\n"
                "# source lines, and no periods\n"
                "sonde script -F +srcline,-period\n"
                "# the samples as JSON, for jq or a script\n"
                "sonde script --json\n"
                "# watch a tracepoint as it fires\n"
                "sonde record -e sched:sched_process_exec -o - -- make | sonde script",
    .options = options,
    .lacks = lacks,
    .subcommands =
        (const struct command *const[]){&script_record_command, &script_report_command, NULL},
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct script_settings),
    .run = run,
};

#define SCRIPT_UNDER(parent)                                                                       \
    {                                                                                              \
        .name = parent " script", .summary = "print each event of the recording",                  \
        .usage = "[OPTIONS]", .description = "This is 'sonde script' under another name.",         \
        .examples = "# every event, with its fields\nsonde " parent " script", .options = options, \
        .lacks = lacks, .settings_size = sizeof(struct script_settings), .run = run,               \
    }

const struct command sched_script_command = SCRIPT_UNDER("sched");
const struct command lock_script_command = SCRIPT_UNDER("lock");

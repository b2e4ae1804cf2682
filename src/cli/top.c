#include "view/tui/top.h"
#include "base/clock.h"
#include "cli/annotate_options.h"
#include "cli/capture_options.h"
#include "cli/input.h"
#include "cli/report_options.h"

struct top_settings {
    struct capture_selection selection;
    struct live_options live;
    struct input_settings input;
    struct report_settings report;
    struct top_options top;
    uint64_t entries;
    bool tui, no_inherit;
};

#define SETTINGS struct top_settings

static const struct option options[] = {
    {OPTIONS_OF(selection, target_options)},
    {OPTIONS_OF(selection, event_options)},
    {OPTIONS_OF(live.sampling, rate_and_stack_options)},
    {OPTION(CUSTOM, 'd', "delay", top.interval), "TIME", "between updates (default 2 seconds)",
     .parse = seconds_option},
    {OPTION(FLAG, 'z', "zero", top.zero), NULL, "show only the samples since the last update"},
    {OPTION(CUSTOM, 0, "duration", live.run_control.duration_ns), "TIME", "stop after this long",
     .parse = seconds_option},
    {OPTION(FLAG, 0, "stdio", top.text), NULL, "print a table at each update, also on a terminal"},
    {OPTION(FLAG, 0, "tui", tui), NULL, "insist on the terminal UI"},
    {OPTION(U64, 'E', "entries", entries), "N", "show at most N rows"},
    {OPTION(FLAG, 'K', "hide_kernel_symbols", live.sampling.user_only), NULL,
     "sample only user space"},
    {OPTION(FLAG, 'U', "hide_user_symbols", live.sampling.kernel_only), NULL,
     "sample only the kernel"},
    {OPTION(FLAG, 'i', "no-inherit", no_inherit), NULL, "do not follow new threads and children"},
    {OPTION(CUSTOM, 'm', "mmap-pages", live.ring_size), "SIZE",
     "each CPU's ring, in pages or as a size", .parse = ring_size_option},
    {OPTIONS_OF(report, report_options)},
    {OPTION(STRING, 0, "fields", report.fields), "FIELDS", "the columns, as in 'sonde report'"},
    {OPTIONS_OF(input, live_input_options)},
    {OPTIONS_OF(input, stack_options)},
    {OPTIONS_OF(top.annotate, annotate_style_options)},
    {0},
};

static struct error *run(void *parsed, struct invocation *invocation)
{
    struct top_settings *settings = parsed;
    struct input_settings *input = &settings->input;
    bool browses;
    TRY(screen_choose(settings->tui, settings->top.text || settings->report.hierarchy, &browses));
    settings->top.text = !browses;
    settings->top.quiet = settings->live.run_control.quiet = settings->report.bare = input->quiet;
    settings->report.row_limit = settings->entries;
    settings->report.colour = colour_is_wanted(COLOUR_AUTO);

    settings->live.selection = &settings->selection;
    settings->live.command = invocation->arguments;
    settings->live.command_line = invocation->command_line;
    settings->live.verbose = input->profile.names.verbose;
    if (settings->no_inherit)
        settings->live.sampling.inherit = CHOICE_NO;
    /* Of the usual fields, the CPU is left out of samples unless it is asked for. */
    const char *keys[] = {settings->report.sort, settings->report.fields};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i] && strcasestr(keys[i], "cpu"))
            settings->live.sampling.sample_type |= PERF_SAMPLE_CPU;
    }
    AUTO_PTR(live_destroy) struct live_capture *live = NULL;
    TRY(live_create(&settings->live, &live));

    input->profile.filter = &input->filter;
    AUTO(report_deinit) struct report report;
    TRY(report_init(&report, &settings->report, live_source(live)->recording, &input->profile));
    if (browses)
        report_browse_prepare(&input->profile);
    AUTO_PTR(profile_destroy) struct profile *profile = profile_create(&input->profile);
    settings->top.report = &report;
    return top_show(live, profile, &settings->top);
}

static void deinit(void *parsed)
{
    struct top_settings *settings = parsed;
    selection_deinit(&settings->selection);
    input_settings_deinit(&settings->input);
}

const struct command top_command = {
    .name = "top",
    .summary = "show a live profile",
    .usage = "[OPTIONS] [--] [COMMAND [ARGUMENT...]]",
    .description = "Samples a command, processes or, by default, every CPU, and keeps a report of "
                   "them up to date. At each update, the samples so far lose an eighth of their "
                   "weight. On a terminal it has the keys of 'sonde report'; press h for them.",
    .examples = "# a running process, with whole stacks\n"
                "sonde top -g -p 1234\n"
                "# the ten hottest functions of each second, as text\n"
                "sonde top --stdio -z -d 1 -E 10",
    .options = options,
    .lacks = "--addr2line --all-cgroups -b,--branch-any -j,--branch-filter --branch-history "
             "-f,--count-filter --demangle-kernel -D,--dump-symtab --force --ignore-callees "
             "--ignore-vmlinux --namespaces --no-bpf-event --num-thread-synthesize --objdump "
             "--overwrite --pfm-events --proc-map-timeout --raw-trace -r,--realtime "
             "--show-on-off-events --stitch-lbr --switch-off --switch-on --sym-annotate",
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct top_settings),
    .defaults = &(const struct top_settings){.top.interval = 2 * NS_PER_S},
    .deinit = deinit,
    .run = run,
};

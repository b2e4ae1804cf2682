#include "view/tui/top.h"
#include "base/clock.h"
#include "cli/annotate_options.h"
#include "cli/capture_options.h"
#include "cli/input.h"
#include "cli/report_options.h"
#include "profile/health.h"
#include "runtime/launch.h"
#include "view/text/evlist.h"

struct top_settings {
    struct capture_selection selection;
    struct live_options live;
    struct input_settings input;
    struct report_settings report;
    struct rolling_options pace;
    struct annotate_style annotate;
    uint64_t entries;
    bool tui, stdio, no_inherit, cgroups;
};

#define SETTINGS struct top_settings

static const struct option options[] = {
    {OPTIONS_OF(selection, target_options)},
    {OPTIONS_OF(selection, event_options)},
    {OPTIONS_OF(live.sampling, rate_and_stack_options)},
    {OPTION(CUSTOM, 'd', "delay", pace.interval), "TIME", "between updates (default 2 seconds)",
     .parse = seconds_option},
    {OPTION(FLAG, 'z', "zero", pace.zero), NULL, "show only the samples since the last update"},
    {OPTION(CUSTOM, 0, "duration", live.run_control.duration_ns), "TIME", "stop after this long",
     .parse = seconds_option},
    {OPTION(FLAG, 0, "stdio", stdio), NULL, "print a table at each update, also on a terminal"},
    {OPTION(FLAG, 0, "tui", tui), NULL, "insist on the terminal UI"},
    {OPTION(U64, 'E', "entries", entries), "N", "show at most N rows"},
    {OPTION(FLAG, 'K', "hide_kernel_symbols", live.sampling.user_only), NULL,
     "sample only user space"},
    {OPTION(FLAG, 'U', "hide_user_symbols", live.sampling.kernel_only), NULL,
     "sample only the kernel"},
    {OPTION(FLAG, 'i', "no-inherit", no_inherit), NULL, "do not follow new threads and children"},
    {OPTION(CUSTOM, 'm', "mmap-pages", live.ring_size), "SIZE",
     "each CPU's ring, in pages or as a size", .parse = ring_size_option},
    {OPTION(FLAG, 0, "namespaces", live.sampling.namespaces), NULL,
     "follow each thread's namespaces, for --sort cgroup_id"},
    {OPTION(FLAG, 0, "all-cgroups", cgroups), NULL, "sample the cgroup, as --sort cgroup does"},
    {OPTION(FLAG, 0, "no-bpf-event", live.no_synth_programs), NULL,
     "do not name the eBPF programs that are already loaded"},
    {OPTIONS_OF(report, report_options)},
    {OPTION(STRING, 0, "fields", report.fields), "FIELDS", "the columns, as in 'sonde report'"},
    {OPTIONS_OF(input, live_input_options)},
    {OPTIONS_OF(input, stack_options)},
    {SYNTAX_OPTION('M', annotate.syntax)},
    {OPTIONS_OF(annotate, annotate_style_options)},
    {0},
};

static void dismiss(void *screen)
{
    screen_dismiss(screen);
}

/* A source that ends leaves the last table on standard output. */
static struct error *follow(struct top_settings *settings, struct live_capture *live,
                            struct report *report, struct profile *profile)
{
    TRY(live_start(live));
    AUTO_PTR(screen_close) struct screen *screen = NULL;
    if (settings->tui) {
        TRY(screen_open(&screen));
        settings->pace.early_start = true;
        settings->pace.ended = dismiss;
        settings->pace.context = screen;
    }
    struct report_browsing browsing = {.annotate = settings->annotate,
                                       .repaints = live_command_pid(live) != 0};
    TRY(rolling_start(profile, live_source(live), &settings->pace, &browsing.rolling));
    struct error *error = top_show(screen, report, browsing);
    bool source_ended = screen && screen_was_dismissed(screen);
    live_stop(live);
    TRY(live_abort(live, error_first(error, rolling_finish(browsing.rolling))));
    if (screen)
        screen_close(STEAL(screen));
    return source_ended ? top_write_table(report, profile, false) : NULL;
}

/* Samples leave out the fields that no column needs. */
static bool keys_mention(const struct report_settings *report, const char *word)
{
    return (report->sort && strcasestr(report->sort, word)) ||
           (report->fields && strcasestr(report->fields, word));
}

static struct error *run(void *parsed, struct invocation *invocation)
{
    struct top_settings *settings = parsed;
    struct input_settings *input = &settings->input;
    TRY(screen_choose(settings->tui, settings->stdio || settings->report.hierarchy,
                      &settings->tui));
    settings->live.run_control.quiet = input->quiet;
    settings->report.row_limit = settings->entries;
    settings->report.colour = colour_is_wanted(COLOUR_AUTO);

    settings->live.selection = &settings->selection;
    settings->live.command = invocation->arguments;
    settings->live.describe = evlist_describe_live;
    settings->live.command_line = invocation->command_line;
    settings->live.verbose = input->profile.names.verbose;
    if (settings->no_inherit)
        settings->live.sampling.inherit = CHOICE_NO;
    if (keys_mention(&settings->report, "cpu"))
        settings->live.sampling.sample_type |= PERF_SAMPLE_CPU;
    if (settings->cgroups || keys_mention(&settings->report, "cgroup"))
        settings->live.sampling.sample_type |= PERF_SAMPLE_CGROUP;
    AUTO(runtime_launch_deinit) struct runtime_launch launch = {0};
    AUTO_PTR(live_destroy) struct live_capture *live = NULL;
    settings->live.reconciles = settings->live.sampling.clock_for_cycles = true;
    TRY(runtime_launch_create_live(&launch, &settings->live, &live));

    AUTO(report_deinit) struct report report;
    TRY(report_prepare(&report, &settings->report, live_source(live)->recording, input,
                       settings->tui));
    AUTO_PTR(profile_destroy) struct profile *profile = profile_create(&input->profile);
    TRY(follow(settings, live, &report, profile));
    if (!input->quiet) {
        AUTO(health_deinit) struct profile_health health;
        health_init(&health, profile, (struct health_scope){.callers = true});
        /* What is left after fading says nothing of how many there were. */
        VEC_FOREACH (event, &health.events)
            event->counts_all = true;
        health_warn(&health);
    }
    return NULL;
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
    .lacks = "-b,--branch-any -j,--branch-filter --branch-history "
             "-f,--count-filter --demangle-kernel -D,--dump-symtab --force "
             "--ignore-vmlinux --num-thread-synthesize "
             "--overwrite --pfm-events --proc-map-timeout --raw-trace -r,--realtime "
             "--show-on-off-events --stitch-lbr --switch-off --switch-on --sym-annotate",
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct top_settings),
    .defaults = &(const struct top_settings){.pace.interval = 2 * NS_PER_S},
    .run = run,
};

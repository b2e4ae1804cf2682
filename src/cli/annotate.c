#include "cli/annotate_options.h"
#include "cli/input.h"
#include "view/annotate/report.h"
#include "view/tui/screen.h"

struct annotate_settings {
    struct input_settings input;
    struct annotate_request request;
    enum colour_choice colour;
    bool tui, stdio, stdio2, source_only, json;
    bool group, no_group;
    bool modules;
};

#define SETTINGS struct annotate_settings
static const struct option options[] = {
    {OPTION(STRING, 's', "symbol", request.symbol), "NAME", "annotate this function"},
    {OPTION(FLAG, 0, "tui", tui), NULL,
     "insist on the terminal UI, which is the default on a terminal"},
    {OPTION(FLAG, 0, "stdio", stdio), NULL, "print source and instructions, with addresses"},
    {OPTION(FLAG, 0, "stdio2", stdio2), NULL, "print them with labels and arrows for jumps"},
    {OPTION(FLAG, 0, "source-only", source_only), NULL,
     "print the source with costs by line, inlined code included"},
    {OPTION(FLAG, 0, "json", json), NULL, "print the same data as JSON"},
    {OPTION(FLAG, 'l', "print-line", request.style.print_line), NULL,
     "begin with the hottest source lines, and mark their instructions"},
    {OPTION(FLAG, 'P', "full-paths", request.style.full_paths), NULL, "do not shorten paths"},
    {OPTION(FLAG, 'n', "show-nr-samples", request.style.show_samples), NULL,
     "show samples in place of percentages"},
    {OPTION(FLAG, 0, "show-total-period", request.style.show_period), NULL,
     "show the sum of periods in place of percentages"},
    {OPTION(FLAG, 0, "group", group), NULL,
     "show all events side by side, even if they were not one group"},
    {OPTION(FLAG, 0, "no-group", no_group), NULL, "show each event by itself"},
    {OPTION(STRINGS, 0, "ratio", request.ratios), "A/B", "add a column for event A over event B"},
    {METRICS_OPTION(request.metrics)},
    {OPTION(DOUBLE, 0, "percent-limit", request.percent_limit), "PERCENT",
     "leave out functions below this share of the recording"},
    {OPTION(FLAG, 0, "skip-empty", request.skip_empty), NULL,
     "give no column to events without samples"},
    {OPTION(FLAG, 0, "skip-missing", request.skip_missing), NULL,
     "say nothing of functions whose code is not at hand"},
    {OPTION(FLAG, 'm', "modules", modules), NULL,
     "load the symbols of kernel modules, which is always done"},
    {OPTION(CUSTOM, 0, "stdio-color", colour), "WHEN", "use colour: always, never or auto",
     VALUE_IF_PRESENT, "always", colour_choice_parse},
    {SYNTAX_OPTION(0, request.style.syntax)},
    {OPTIONS_OF(request.style, annotate_style_options)},
    {OPTIONS_OF(input, input_options)},
    {OPTIONS_OF(input, dump_option)},
    {OPTIONS_OF(input, frames_option)},
    {OPTIONS_OF(input, filter_options)},
    {0}};

static enum annotate_layout layout_asked(const struct annotate_settings *settings)
{
    if (settings->tui)
        return ANNOTATE_SCREEN;
    if (settings->json)
        return ANNOTATE_JSON;
    if (settings->source_only)
        return ANNOTATE_SOURCE;
    return settings->stdio2 ? ANNOTATE_STDIO2 : ANNOTATE_STDIO;
}

static struct error *complete_request(struct annotate_settings *settings,
                                      const struct invocation *invocation)
{
    struct annotate_request *request = &settings->request;
    if (invocation->argument_count + (request->symbol != NULL) > 1)
        return error_usage("more than one function was named: give one, or a list with --symbols");
    if (request->style.sources.prefix_strip && !request->style.sources.prefix)
        return error_usage("--prefix-strip needs --prefix");
    if (request->style.sources.prefix_strip < 0 || request->percent_limit < 0)
        return error_usage("--prefix-strip and --percent-limit cannot be negative");
    if (settings->source_only && request->style.no_source)
        return error_usage("--source-only and --no-source leave nothing to show");
    input_expect_events(&settings->input, request->ratios.items, request->ratios.count);
    if (invocation->argument_count)
        request->symbol = invocation->arguments[0];
    metrics_take_syntax(&request->metrics, &request->style.syntax);
    settings->input.profile.split_cores |= request->metrics.count > 0;
    bool text = settings->stdio || settings->stdio2 || settings->source_only || settings->json ||
                request->style.print_line;
    TRY(screen_choose(settings->tui, text, &settings->tui));
    request->layout = layout_asked(settings);
    if (settings->no_group || settings->group)
        request->grouping = settings->no_group ? GROUPS_NONE : GROUPS_ONE;
    request->colour = colour_is_wanted(settings->colour);
    return NULL;
}

static struct error *run(void *opaque, struct invocation *invocation)
{
    struct annotate_settings *settings = opaque;
    AUTO_PTR(profile_destroy) struct profile *profile = NULL;
    if (settings->input.dump)
        return input_dump(&settings->input, NULL, invocation);
    TRY(complete_request(settings, invocation));
    TRY(input_read_profile(&settings->input, &profile));
    if (!settings->tui)
        invocation->pager = pager_start();
    struct error *error = annotate_report(&invocation->out, profile, &settings->request);
    if (!settings->input.quiet)
        catalog_warn_of_new_faults(profile->system.catalog);
    return error;
}

const struct command annotate_command = {
    .name = "annotate",
    .summary = "show the cost of each source line and instruction",
    .usage = "[OPTION...] [FUNCTION]",
    .description = "Lists the instructions of one function, or of every function that has samples, "
                   "among their source lines and beside their costs. "
                   "The events of a group get one column each, and IPC and miss rates appear when "
                   "the group holds their events.\n\n"
                   "It reads x86-64 and arm64 code on either machine: programs, libraries, the "
                   "vDSO, jitdump files, the kernel and its modules.",
    .examples = "# The hottest lines of one function, for each event of a group\n"
                "sonde annotate --group --stdio --print-line parse\n"
                "# Only the source, for all functions with 5% or more\n"
                "sonde annotate --source-only --percent-limit 5\n"
                "# Page faults for each nanosecond\n"
                "sonde annotate --ratio page-faults/cpu-clock parse",
    .options = options,
    .lacks = "--code-with-type --data-type --demangle-kernel "
             "--gtk --ignore-vmlinux --insn-stat --itrace --type-stat",
    .arguments = ARGUMENTS_MIXED,
    .settings_size = sizeof(struct annotate_settings),
    .run = run,
};

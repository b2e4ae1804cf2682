#include "cli/command.h"
#include "probe/marker_events.h"
#include "view/text/list_text.h"

struct list_settings {
    struct listing_style style;
    const char *pmu, *output, *program;
    bool json, raw_dump, deprecated;
};

#define SETTINGS struct list_settings
static const struct option options[] = {
    {OPTION(FLAG, 'd', "desc", style.descriptions), NULL,
     "show descriptions, which is the default; --no-desc does not"},
    {OPTION(FLAG, 'v', "long-desc", style.long_descriptions), NULL,
     "show the vendors' full descriptions"},
    {OPTION(FLAG, 0, "deprecated", deprecated), NULL, "also list vendor events that were replaced"},
    {OPTION(FLAG, 0, "details", style.details), NULL,
     "show how each event is encoded, and each metric's formula"},
    {OPTION(STRING, 0, "unit", pmu), "PMU", "list only this PMU's events"},
    {OPTION(STRING, 0, "cputype", pmu), "TYPE"},
    {OPTION(STRING, 'x', "exec", program), "PATH",
     "list the SDT markers of this file, not those of the cached files"},
    {OPTION(FLAG, 'j', "json", json), NULL, "print JSON"},
    {OPTION(FLAG, 0, "raw-dump", raw_dump), NULL, "print only the names, split by spaces"},
    {OPTION(STRING, 'o', "output", output), "FILE", "write to FILE"},
    {0},
};

static struct error *run(void *untyped, struct invocation *invocation)
{
    const struct list_settings *settings = untyped;
    AUTO(inventory_deinit) struct event_inventory inventory = {0};
    TRY(inventory_init(&inventory, &(struct inventory_query){.words = invocation->arguments,
                                                             .pmu = settings->pmu,
                                                             .names_only = settings->raw_dump,
                                                             .list_markers = marker_events_list,
                                                             .marked_file = settings->program,
                                                             .deprecated = settings->deprecated}));
    if (!settings->output)
        invocation->pager = pager_start();
    TRY(out_open(&invocation->out, settings->output));
    if (settings->raw_dump)
        inventory_put_names(&invocation->out, &inventory);
    else if (settings->json)
        inventory_put_json(&invocation->out, &inventory);
    else
        inventory_put_text(&invocation->out, &inventory, &settings->style);
    return NULL;
}

const struct command list_command = {
    .name = "list",
    .summary = "list the events that -e takes, and the metrics of -M",
    .usage =
        "[OPTIONS] [hw|sw|cache|pmu|stap|vendor|pfm|tracepoint|sdt|metric|metricgroup|GLOB]...",
    .description =
        "Lists events by kind or by glob, and marks those that this machine or this user cannot "
        "open. A word that matches no name is sought inside the names. 'pmu' also shows each "
        "PMU's parameters and those that any event takes; 'stap' shows SystemTap's probe points, "
        "'vendor' the CPU maker's names, and 'pfm' those of libpfm4. 'sdt' shows the markers of "
        "the files in the build-id cache, or of -x. The name of a group of metrics shows its "
        "members.\n\n"
        "An event is a name, rHEX, PMU/TERMS/, SYSTEM:TRACEPOINT, mem:ADDRESS[/LENGTH][:rwx] or a "
        "perf.* probe point. Parameters go between slashes, as in cycles/period=100000/. Braces "
        "make a group that is counted together.\n\n"
        "Modifiers follow a colon or the last slash: u user space, k kernel, h hypervisor, I not "
        "idle, G guest, H host, p more precise, P most precise, S read counts with each sample, D "
        "pinned, W weak group, e exclusive.",
    .examples = "# The scheduler's tracepoints\n"
                "sonde list 'sched:*'\n"
                "# Each PMU's events and parameters\n"
                "sonde list pmu\n"
                "# Everything about caches, for a program to read\n"
                "sonde list --json '*cache*'\n",
    .options = options,
    .lacks = "--debug",
    .arguments = ARGUMENTS_MIXED,
    .settings_size = sizeof(struct list_settings),
    .defaults = &(const struct list_settings){.style.descriptions = true},
    .run = run,
};

#include "base/text.h"
#include "cli/input.h"
#include "view/folded.h"
#include "view/html.h"

#include <strings.h>

struct format {
    const char *name;
    void (*write)(struct out *out, const struct profile *profile, uint32_t event);
};

static const struct format formats[] = {
    {"folded", folded_write},
    {"html"},
};

struct settings {
    struct input_settings input;
    const struct format *format;
    const char *output, *event;
    bool source;
};

static struct error *parse_format(void *field, const char *text)
{
    struct nearest nearest = {.wanted = text};
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        if (strcasecmp(text, format->name) == 0) {
            *(const struct format **)field = format;
            return NULL;
        }
        nearest_offer(&nearest, format->name);
    }
    return nearest_hint(&nearest, error_usage("'%s' is not a format", text));
}

#define SETTINGS struct settings

static const struct option options[] = {
    {OPTIONS_OF(input, input_options)},
    {OPTION(CUSTOM, 0, "format", format), "FORMAT", "folded or html", .parse = parse_format},
    {OPTION(STRING, 'o', "output", output), "FILE",
     "where to write; - is standard output, the default"},
    {OPTION(STRING, 'e', "event", event), "NAME", "the event to export; the first by default"},
    {OPTION(FLAG, 0, "source", source), NULL, "put the text of the hot source lines in the html"},
    {OPTIONS_OF(input, stack_options)},
    {OPTIONS_OF(input, filter_options)},
    {0},
};

static struct error *run(void *argument, struct invocation *invocation)
{
    struct settings *settings = argument;
    if (!settings->format)
        return error_usage("say what to write with --format; see 'sonde export --help'");
    settings->input.profile.stacks = STACKS_BY_FUNCTION;
    settings->input.profile.functions_only = true;
    settings->input.profile.filter_early = true;
    if (!settings->format->write)
        html_prepare(&settings->input.profile);
    AUTO_PTR(profile_destroy) struct profile *profile = NULL;
    TRY(input_read_profile(&settings->input, &profile));
    uint32_t event;
    TRY(profile_choose_event(profile, settings->event, &event));
    AUTO(out_deinit) struct out out = {0};
    TRY(out_open(&out, settings->output));
    if (settings->format->write)
        settings->format->write(&out, profile, event);
    else
        html_write(&out, profile, &(struct html_options){.source = settings->source, .event = event});
    return out_finish(&out);
}

static void deinit(void *settings)
{
    input_settings_deinit(&((struct settings *)settings)->input);
}

const struct command export_command = {
    .name = "export",
    .summary = "convert recordings for other tools",
    .usage = "--format FORMAT [OPTIONS]",
    .description = "Writes a profile in another format. Several -i merge recordings, also from "
                   "different hosts.",
    .examples = "# a line for each stack, for flame graph tools\n"
                "sonde export --format folded -i perf.data -o stacks.txt",
    .options = options,
    .settings_size = sizeof(struct settings),
    .deinit = deinit,
    .run = run,
};

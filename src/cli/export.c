#include "base/gzip.h"
#include "base/output/file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/input.h"
#include "cli/overwriting.h"
#include "cli/push_options.h"
#include "profile/canonical_order.h"
#include "profile/health.h"
#include "view/export/firefox.h"
#include "view/export/flame_graph.h"
#include "view/export/folded.h"
#include "view/export/pprof.h"
#include "view/page/html.h"

#include <strings.h>
#include <unistd.h>

struct format {
    const char *name;
    void (*write)(struct out *out, const struct profile *profile, uint32_t event);
    enum stack_detail stacks;
    bool timeline, gzipped, dated;
    bool numbered; /* it shows the order of the profile's tables */
};

static const struct format formats[] = {
    {"folded", folded_write, STACKS_BY_FUNCTION},
    {"pprof", pprof_write, STACKS_BY_ADDRESS, .gzipped = true, .dated = true, .numbered = true},
    {"firefox", firefox_write, STACKS_BY_ADDRESS, .timeline = true, .dated = true,
     .numbered = true},
    {"svg", flame_graph_write, STACKS_BY_FUNCTION},
    {"html", NULL, STACKS_BY_LINE, .numbered = true},
};

struct export_command_settings {
    struct input_settings input;
    const struct format *format;
    const char *output, *event;
    struct push_options push;
    bool source;
};

static struct error *parse_format(void *field, const char *text)
{
    struct nearest_name nearest = {.wanted = text};
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        if (strcasecmp(text, format->name) == 0) {
            *(const struct format **)field = format;
            return NULL;
        }
        nearest_offer(&nearest, format->name);
    }
    return nearest_hint(&nearest, error_usage("'%s' is not a format", text));
}

#define SETTINGS struct export_command_settings

static const struct option options[] = {
    {OPTIONS_OF(input, input_options)},
    {OPTION(CUSTOM, 0, "format", format), "FORMAT",
     "folded, pprof, firefox, svg or html; by default, what the name of -o ends in",
     .parse = parse_format},
    {OPTION(STRING, 'o', "output", output), "FILE",
     "where to write; - is standard output, the default. A name that ends in .gz is compressed"},
    {OPTION(STRING, 'e', "event", event), "NAME", "the event to export; the first by default"},
    {OPTION(FLAG, 0, "source", source), NULL, "put the text of the hot source lines in the html"},
    {OPTIONS_OF(push, push_options)},
    {OPTIONS_OF(input, stack_options)},
    {OPTIONS_OF(input, filter_options)},
    {0},
};

/* NULL if the name does not tell. */
static const struct format *format_of_path(const char *path)
{
    AUTO_FREE char *name = xstrdup(path ? path : "");
    if (text_ends_with(name, ".gz"))
        *strrchr(name, '.') = '\0';
    const char *dot = strrchr(name, '.'), *ending = dot ? dot + 1 : "";
    ending = strcasecmp(ending, "pb") ? ending : "pprof";
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++)
        if (strcasecmp(ending, format->name) == 0)
            return format;
    return NULL;
}

struct export_job {
    struct export_command_settings *settings;
    const struct profile *profile;
    uint32_t event;
    struct out *out;
};

static void warn_of_profile(const struct export_job *job)
{
    const struct input_settings *input = &job->settings->input;
    input_warn_of_health(input, job->profile,
                         (struct health_scope){.one_event = true, .event = job->event});
    if (job->settings->format->dated && !input->quiet)
        health_warn_of_date(job->profile);
}

static void write_profile(const struct export_job *job)
{
    struct export_command_settings *settings = job->settings;
    if (settings->format->write)
        settings->format->write(job->out, job->profile, job->event);
    else
        html_write(job->out, job->profile,
                   &(struct html_options){.source = settings->source,
                                          .event = job->event,
                                          .loader = {input_reload_profile, &settings->input}});
}

static void write_or_warn(void *job, size_t task, unsigned worker)
{
    (task ? warn_of_profile : write_profile)(job);
}

static struct error *run(void *argument, struct invocation *invocation)
{
    struct export_command_settings *settings = argument;
    TRY(push_options_check(&settings->push));
    if (settings->push.url) {
        if (settings->output || settings->source ||
            (settings->format && settings->format->write != pprof_write))
            return error_usage(
                "--push sends pprof and writes nothing; leave out -o, --format and --source");
        return push_recordings(&settings->push, &settings->input, settings->event);
    }
    if (!settings->format)
        settings->format = format_of_path(settings->output);
    if (!settings->format)
        return error_usage("say what to write with --format folded, pprof, firefox, svg or html");
    const char *path = settings->output ? settings->output : "-";
    if (settings->format->gzipped && text_equals(path, "-") && isatty(STDOUT_FILENO))
        return error_usage("%s is not text: name a file with -o", settings->format->name);
    if (settings->source && settings->format->write)
        return error_usage("--source is for --format html");
    enum output_kind kind = settings->format->write ? OUTPUT_TEXT : OUTPUT_PAGE;
    TRY(output_check(path, kind));
    settings->input.profile.stacks = settings->format->stacks;
    settings->input.profile.timeline = settings->format->timeline;
    settings->input.profile.functions_only = !settings->format->numbered;
    settings->input.profile.filter_early = true;
    input_expect_events(&settings->input, &settings->event, 1);
    settings->input.names_selection = settings->format->write != folded_write;
    if (!settings->format->write)
        input_collect_for_page(&settings->input);
    AUTO_PTR(profile_destroy) struct profile *profile = NULL;
    TRY(input_load_profile(&settings->input, NULL, &profile));
    TRY(refuse_overwriting_sampled(profile, path, kind == OUTPUT_PAGE));
    if (settings->format->numbered)
        profile_order_canonically(profile);
    struct export_job job = {.settings = settings, .profile = profile};
    TRY(profile_choose_event(profile, settings->event, &job.event));
    /* Warnings must not mix with the text, and a page may change the settings as it reloads. */
    bool warns_first = text_equals(path, "-") || text_after(path, "/dev/") || kind == OUTPUT_PAGE;
    if (warns_first)
        warn_of_profile(&job);
    if (text_equals(path, "-"))
        invocation->pager = pager_start();
    TRY(out_open_as(&invocation->out, path, kind));
    AUTO(out_deinit) struct out plain = {0};
    job.out = text_ends_with(path, ".gz") && !settings->format->gzipped ? &plain : &invocation->out;
    parallel_for(parallel_workers(), warns_first ? 1 : 2, write_or_warn, &job);
    if (job.out == &plain)
        gzip_move(&invocation->out, &plain);
    return NULL;
}

const struct command export_command = {
    .name = "export",
    .summary = "convert recordings for other tools",
    .usage = "--format FORMAT [OPTIONS]",
    .description = "Writes a profile in another format. Several -i merge recordings, also from "
                   "different hosts.",
    .examples = "# a line for each stack, for flame graph tools\n"
                "sonde export --format folded -i perf.data -o stacks.txt\n"
                "# two hosts in one profile, for pprof, Pyroscope or Parca\n"
                "sonde export --format pprof -i web1.data -i web2.data -o fleet.pb.gz\n"
                "# for profiler.firefox.com\n"
                "sonde export --format firefox -o profile.json.gz",
    .options = options,
    .settings_size = sizeof(struct export_command_settings),
    .run = run,
};

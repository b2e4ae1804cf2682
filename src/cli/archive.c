#include "record/bundle/archive.h"

#include "base/text.h"
#include "cli/input.h"

struct archive_settings {
    struct input_settings input;
    const char *output;
    bool all, unpack;
};

#define SETTINGS struct archive_settings

static const struct option options[] = {
    {OPTIONS_OF(input, input_options)},
    {OPTION(STRING, 'o', "output", output), "FILE",
     "the bundle; the recording's name plus .tar.zst by default"},
    {OPTION(FLAG, 0, "all", all), NULL, "put the recording in the bundle too"},
    {OPTION(FLAG, 0, "unpack", unpack), NULL,
     "put a bundle's files in the cache, and its recording in the current directory"},
    {0},
};

static struct error *run(void *given, struct invocation *invocation)
{
    struct archive_settings *settings = given;
    string_vec *paths = &settings->input.paths;
    if (paths->count + (size_t)invocation->argument_count > 1)
        return error_usage("this takes one %s", settings->unpack ? "bundle" : "recording");
    if (settings->unpack && (settings->output || settings->all))
        return error_usage("--unpack takes neither -o nor --all");
    const char *path = paths->count ? paths->items[0] : invocation->arguments[0];
    struct archive_totals totals = {0};
    if (settings->unpack) {
        TRY(archive_unpack(path ? path : "perf.data.tar.zst", &totals));
        if (!settings->input.quiet)
            notice("added %u files to the cache", totals.files);
        return NULL;
    }

    path = path ? path : "perf.data";
    if (text_equals(path, "-") && (!settings->output || settings->all))
        return error_usage("a recording on standard input needs -o, and cannot go with --all");
    AUTO_FREE char *bundle =
        settings->output ? xstrdup(settings->output) : xasprintf("%s.tar.zst", path);
    settings->input.profile.names.force = settings->input.force;
    TRY(archive_write(path, bundle, &settings->input.profile.names, settings->all, &totals));
    if (!settings->input.quiet && !text_equals(bundle, "-"))
        notice("wrote %u files to %s; on the other machine, run 'sonde archive --unpack %s'",
               totals.files, bundle, path_basename(bundle));
    return NULL;
}

const struct command archive_command = {
    .name = "archive",
    .summary = "bundle a recording's binaries for another machine",
    .usage = "[OPTIONS] [FILE]",
    .description =
        "Bundles the programs, libraries, debug files, kernel symbols and JIT files that the "
        "samples of a recording touch, so that another machine can show source lines and annotate. "
        "A recording that sonde finished needs no bundle for the names of its functions.",
    .examples = "# Bundle perf.data with all that it needs\n"
                "sonde archive --all\n"
                "# On the other machine\n"
                "sonde archive --unpack perf.data.tar.zst",
    .options = options,
    .lacks = "--exclude-buildids",
    .arguments = ARGUMENTS_MIXED,
    .settings_size = sizeof(struct archive_settings),
    .run = run,
};

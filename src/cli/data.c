#include "base/output/file.h"
#include "base/text.h"
#include "cli/input.h"
#include "cli/unsupported.h"
#include "perfdata/count_note.h"
#include "view/script/perf_json.h"

#include <inttypes.h>
#include <sys/stat.h>

struct convert_settings {
    struct input_settings input;
    const char *output;
};

#define SETTINGS struct convert_settings

static const struct option convert_options[] = {
    {OPTION(STRING, 0, "to-json", output), "FILE",
     "write the samples to FILE, or - for standard output; -f replaces a file"},
    {OPTIONS_OF(input, input_options)},
    {OPTION(CUSTOM, 0, "max-stack", input.profile.max_stack), "N",
     "keep only the innermost N frames of a stack", .parse = stack_depth_option},
    {OPTIONS_OF(input, frames_option)},
    {OPTIONS_OF(input, filter_options)},
    {0},
};

static bool holds_something(const char *path)
{
    struct stat status;
    return !text_equals(path, "-") && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_size;
}

static struct error *convert(void *parsed, struct invocation *invocation)
{
    struct convert_settings *settings = parsed;
    struct input_settings *input = &settings->input;
    if (!settings->output)
        return error_usage("name the output with --to-json FILE");
    TRY(output_check(settings->output, OUTPUT_TEXT));
    if (!input->force && holds_something(settings->output))
        return error_new("%s exists; give --force to replace it", settings->output);
    struct perfdata_reader *reader;
    TRY(input_open(input, &reader));
    AUTO(input_pass_deinit) struct input_pass pass = {0};
    TRY(input_pass_begin(&pass, input, reader));
    TRY(recording_refuse_counts(reader_source(reader)->recording));
    AUTO(out_deinit) struct out out = {0};
    TRY(out_open(&out, settings->output));
    struct perf_json_options options = {
        .reader = reader, .filter = &input->filter, .max_stack = input->profile.max_stack};
    uint64_t samples = 0;
    TRY(input_pass_end(&pass, input, &out,
                       perf_json_write(&out, &pass.pipeline, &options, &samples)));
    if (!input->quiet && !text_equals(settings->output, "-"))
        notice("wrote %" PRIu64 " samples to %s", samples, settings->output);
    return NULL;
}

static const struct command convert_subcommand = {
    .name = "data convert",
    .summary = "write a recording's samples as perf's JSON",
    .usage = "--to-json FILE [OPTIONS]",
    .description = "Writes one JSON document with the recording's header and its samples, as "
                   "`perf data convert` does. 'sonde script --json' has more fields, and prints an "
                   "object a line.",
    .examples = "# for a tool that reads perf's JSON\n"
                "sonde data convert -i perf.data --to-json perf.json",
    .options = convert_options,
    .lacks = "--all --to-ctf --tod",
    .settings_size = sizeof(struct convert_settings),
    .run = convert,
};

static struct error *ask_for_subcommand(void *settings, struct invocation *invocation)
{
    return refuse_subcommand(&data_command, invocation->arguments[0]);
}

const struct command data_command = {
    .name = "data",
    .summary = "convert a recording to perf's JSON",
    .usage = "convert [OPTIONS]",
    .description =
        "'sonde data convert' has its own --help. For other formats, see 'sonde export'.",
    .examples = "# for a tool that reads perf's JSON\n"
                "sonde data convert -i perf.data --to-json perf.json",
    .options = (const struct option[]){{0}},
    .subcommands = (const struct command *const[]){&convert_subcommand, NULL},
    .arguments = ARGUMENTS_SUBCOMMAND,
    .run = ask_for_subcommand,
};

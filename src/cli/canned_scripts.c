#include "cli/canned_scripts.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/options.h"
#include "cli/record.h"

#include <errno.h>
#include <strings.h>

struct canned_script {
    const char *name, *format, *output, *advice;
};

static const struct canned_script scripts[] = {
    {.name = "flamegraph", .format = "html", .output = "flamegraph.html", .advice = ""},
    {.name = "gecko",
     .format = "firefox",
     .output = "gecko_profile.json",
     .advice = "; load it at https://profiler.firefox.com"},
};

/* `name` may be NULL. */
static struct error *find_script(const char *name, const struct canned_script **found)
{
    for (*found = scripts; name && *found < scripts + COUNT_OF(scripts); ++*found)
        if (strcasecmp(name, (*found)->name) == 0)
            return NULL;
    if (!name)
        return error_usage("expected a script: flamegraph or gecko");
    if (strchr(name, ',')) /* old guides have 'script -f comm,pid' */
        return error_usage("unexpected argument '%s'; a list of fields follows -F", name);
    return error_hint(
        error_usage("unexpected argument '%s'; of perf's scripts, sonde has flamegraph and gecko",
                    name),
        "for others, the nearest is: %s",
        text_after(name, "stackcollapse") ? "sonde export --format folded"
                                          : "sonde trace --by, or sonde stap");
}

static void add_words(string_vec *words, char *const *more)
{
    for (; *more; more++)
        VEC_PUSH(words, *more);
}

static void add_option(string_vec *words, const char *option, const char *value)
{
    if (!value)
        return;
    VEC_PUSH(words, option);
    VEC_PUSH(words, value);
}

static struct error *run_with(const struct command *command, string_vec *words,
                              struct invocation *invocation)
{
    VEC_PUSH(words, NULL);
    return run_command(command, (char **)words->items, invocation);
}

struct canned_report_settings {
    const char *input, *output, *event, *format;
    bool force, quiet, allow_download;
    bool is_judged; /* by the recorder, a moment ago */
};

static struct error *export_as(const struct canned_script *script,
                               const struct canned_report_settings *settings,
                               struct invocation *invocation)
{
    const char *output = settings->output ? settings->output : script->output;
    AUTO_VEC string_vec words = {0};
    add_option(&words, "--format", script->format);
    add_option(&words, "--output", output);
    add_option(&words, "--input", settings->input);
    add_option(&words, "--event", settings->event);
    if (settings->force)
        VEC_PUSH(&words, "--force");
    if (settings->quiet || settings->is_judged)
        VEC_PUSH(&words, "--quiet");
    TRY(run_with(&export_command, &words, invocation));
    if (text_equals(output, "-"))
        return NULL;
    TRY(out_finish(&invocation->out));
    if (!settings->quiet)
        notice("wrote %s%s", output, script->advice);
    return NULL;
}

static struct error *run_report(void *parsed, struct invocation *invocation)
{
    const struct canned_report_settings *settings = parsed;
    const struct canned_script *script;
    TRY(find_script(*invocation->arguments, &script));
    if (invocation->argument_count > 1)
        return error_usage("unexpected argument '%s'", invocation->arguments[1]);
    if (settings->format && strcasecmp(settings->format, script->format) != 0)
        return error_hint(error_usage("%s is written only as %s", script->name, script->format),
                          "the nearest is: sonde export --format folded");
    return export_as(script, settings, invocation);
}

#define SETTINGS struct canned_report_settings

const struct command script_report_command = {
    .name = "script report",
    .summary = "write a flame graph, or a profile for Firefox",
    .usage = "flamegraph|gecko [OPTIONS]",
    .description = "These are perf's names for 'sonde export --format html', which here writes "
                   "flamegraph.html, and '--format firefox', which writes gecko_profile.json. "
                   "Nothing is downloaded, and no browser is started.",
    .examples = "# as with perf\n"
                "sonde script report flamegraph",
    .options =
        (const struct option[]){
            {OPTION(STRING, 'i', "input", input), "FILE",
             "the recording: perf.data by default, - for standard input"},
            {OPTION(STRING, 'o', "output", output), "FILE", "where to write; - is standard output"},
            {OPTION(STRING, 0, "save-only", output), "FILE"},
            {OPTION(STRING, 'e', "event", event), "NAME", "the event; the first by default"},
            {OPTION(STRING, 'f', "format", format), "FORMAT"},
            {OPTION(FLAG, 0, "allow-download", allow_download)},
            {OPTION(FLAG, 0, "force", force), NULL, "believe JIT maps that another user owns"},
            {OPTION(FLAG, 'q', "quiet", quiet), NULL, "print no warnings or notices"},
            {0},
        },
    .lacks = "--colorscheme --kernel-color --template --user-color",
    .arguments = ARGUMENTS_MIXED,
    .settings_size = sizeof(struct canned_report_settings),
    .run = run_report,
};

static struct error *run_record(void *parsed, struct invocation *invocation)
{
    const struct canned_script *script;
    TRY(find_script(*invocation->arguments, &script));
    AUTO_VEC string_vec words = {0};
    VEC_PUSH(&words, "-g");
    add_words(&words, invocation->arguments + 1);
    return run_with(&record_command, &words, invocation);
}

const struct command script_record_command = {
    .name = "script record",
    .summary = "record what 'script report' needs",
    .usage = "flamegraph|gecko [RECORD-OPTIONS] [--] [COMMAND [ARGUMENT...]]",
    .description = "This is perf's name for 'sonde record -g'.",
    .examples = "# as with perf\n"
                "sonde script record flamegraph -F 99 -- make",
    .options = (const struct option[]){{0}},
    .arguments = ARGUMENTS_COMMAND,
    .run = run_record,
};

struct live_script {
    struct record_settings record;
    const struct canned_script *script;
};

static struct error *export_recorded(struct record_settings *record, struct invocation *invocation)
{
    return export_as(
        ((struct live_script *)record)->script,
        &(struct canned_report_settings){.input = record->recorder.output.path,
                                         .quiet = record->recorder.live.run_control.quiet,
                                         .is_judged = true},
        invocation);
}

static struct error *run_live(void *parsed, struct invocation *invocation)
{
    struct record_settings *record = parsed;
    const struct canned_script *script = ((struct live_script *)record)->script;
    const struct output_options *output = &record->recorder.output;
    if (output->path || output->switches || output->timestamped || record->push.url)
        return error_usage(
            "'script %s' keeps no recording; use 'script record' and 'script report'",
            script->name);
    TRY(output_check(script->output, OUTPUT_PAGE));
    const char *folder;
    AUTO(close_at) int file = file_open_temporary(&folder);
    if (file < 0)
        return error_errno(errno, "cannot create a temporary file in %s", folder);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", file);
    record->recorder.output.path = path;
    record->recorder.is_scratch = true;
    record->afterwards = export_recorded;
    return record_run(record, invocation);
}

/* The words between "script" and the first argument. */
static void add_leading_options(string_vec *words, const struct invocation *invocation)
{
    char **word = invocation->command_line + 1;
    while (!text_equals(*word++, script_command.name)) {
    }
    for (; *word != *invocation->arguments; word++)
        VEC_PUSH(words, *word);
}

struct error *canned_script_run(struct invocation *invocation)
{
    AUTO_VEC string_vec words = {0};
    add_leading_options(&words, invocation);
    const char *first = *invocation->arguments;
    if (text_equals(first, "report")) {
        add_words(&words, invocation->arguments + 1);
        return run_with(&script_report_command, &words, invocation);
    }
    struct live_script defaults = {0};
    if (!text_equals(first, "record"))
        TRY(find_script(first, &defaults.script));
    if (words.count)
        return error_usage("give the options after the script's name, not before '%s'", first);
    struct command live = record_command;
    live.settings_size = sizeof defaults;
    live.defaults = &defaults;
    live.run = run_live;
    VEC_PUSH(&words, "-g");
    add_words(&words, invocation->arguments + 1);
    return run_with(&live, &words, invocation);
}

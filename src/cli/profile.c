#include "base/file.h"
#include "base/output/file.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/capture_options.h"
#include "cli/input.h"
#include "cli/overwriting.h"
#include "perfdata/reader.h"
#include "record/recorder.h"
#include "view/page/html.h"
#include "view/text/profile_summary.h"

#include <unistd.h>

enum {
    COLUMNS_OFF_A_TERMINAL = 100
};

struct profile_settings {
    struct capture_selection selection;
    struct recorder_options recorder;
    struct input_settings input;
    const char *page;
    bool no_source, no_arguments, no_jit_maps;
};

#define SETTINGS struct profile_settings
#define LIVE recorder.live

static const struct option options[] = {
    {OPTION(STRING, 'o', "output", page), "FILE", "the web page (default profile.html)"},
    {OPTION(STRING, 0, "recording", recorder.output.path), "FILE",
     "the recording (default perf.data)"},
    {OPTION(CUSTOM, 0, "duration", LIVE.run_control.duration_ns), "TIME",
     "stop after this long, such as 10 or 500ms", .parse = seconds_option},
    {OPTION(FLAG, 0, "wall", LIVE.sampling.wall), NULL,
     "profile elapsed time: add the time that threads wait, under the stacks that waited"},
    {OPTION(FLAG, 0, "no-source", no_source), NULL, "put no source text in the page"},
    {OPTION(FLAG, 0, "no-arguments", no_arguments), NULL,
     "store and show no arguments of processes"},
    {OPTIONS_OF(selection, target_options)},
    {OPTIONS_OF(selection, event_options)},
    {OPTION(FLAG, 0, "no-jit-maps", no_jit_maps), NULL,
     "do not set the variables that make Node, .NET and Python name their code"},
    {OPTIONS_OF(LIVE.sampling, rate_and_stack_options)},
    {OPTIONS_OF(LIVE.run_control, control_options)},
    {OPTION(CUSTOM, 'm', "mmap-pages", LIVE.ring_size), "SIZE",
     "each CPU's ring, in pages or as a size", .parse = ring_size_option},
    {OPTIONS_OF(input, live_input_options)},
    {OPTIONS_OF(input, stack_options)},
    {0},
};

/* Before the run, which may be long, and without touching an existing page. */
static struct error *check_outputs(const char *page, const char *recording)
{
    if (text_equals(page, "-") || text_equals(recording, "-"))
        return error_usage("standard output is for the summary; name a file");
    if (text_equals(page, recording) || same_file(page, recording) || text_ends_with(page, ".data"))
        return error_usage("-o names the web page, not the recording; see --recording");
    return output_check(page, OUTPUT_PAGE);
}

static struct error *write_page(struct profile_settings *settings, const struct profile *profile,
                                uint32_t event, char **command, size_t *source_lines)
{
    AUTO(out_deinit) struct out title = {0};
    for (char **word = command; *word; word++) {
        out_repeat(&title, ' ', word != command);
        out_shell_word(&title, *word);
    }
    AUTO(out_deinit) struct out page = {0};
    TRY(refuse_overwriting_sampled(profile, settings->page, true));
    TRY(out_open_as(&page, settings->page, OUTPUT_PAGE));
    struct html_options html = {.title = *command ? out_peek(&title) : NULL,
                                .event = event,
                                .source = !settings->no_source,
                                .loader = {input_reload_profile, &settings->input}};
    *source_lines = html_write(&page, profile, &html);
    return out_finish(&page);
}

/* Through the descriptor, since another run may have taken the name. */
static struct error *read_back(struct input_settings *input, const struct output_file *file,
                               struct profile **profile)
{
    if (!file->regular)
        return error_usage("--recording: %s cannot be read back; name a file", file->path);
    VEC_PUSH(&input->paths, file->reopening);
    input_collect_for_page(input);
    input->names_selection = input->profile.processes = true;
    struct perfdata_reader *reader = NULL;
    TRY(reader_open(file->reopening, &reader));
    struct recording *recording = reader_source(reader)->recording;
    recording->name = arena_strdup(&recording->arena, file->path);
    return input_load_profile(input, reader, profile);
}

static struct error *show(struct profile_settings *settings, struct output_file *recording,
                          char **command)
{
    AUTO_PTR(profile_destroy) struct profile *profile = NULL;
    TRY(read_back(&settings->input, recording, &profile));
    uint32_t event;
    TRY(input_choose_event(&settings->input, profile, NULL, &event));
    size_t source_lines;
    TRY(write_page(settings, profile, event, command, &source_lines));

    AUTO(out_deinit) struct out out = out_to_fd(STDOUT_FILENO);
    profile_summary_write(&out, profile, event,
                          (size_t)terminal_columns(STDOUT_FILENO, COLUMNS_OFF_A_TERMINAL) - 1,
                          colour_is_wanted(COLOUR_AUTO));
    out_char(&out, '\n');
    TRY(out_finish(&out));
    if (settings->input.quiet)
        return NULL;
    output_file_locate(recording);
    if (source_lines)
        notice("wrote %s, and %s, which holds %zu lines of your source", recording->path,
               settings->page, source_lines);
    else
        notice("wrote %s and %s", recording->path, settings->page);
    return NULL;
}

static struct error *run(void *parsed, struct invocation *invocation)
{
    struct profile_settings *settings = parsed;
    const struct capture_selection *selection = &settings->selection;
    bool is_wide = selection_is_wide(selection);
    if (!invocation->argument_count && !selection->pids.count && !selection->tids.count && !is_wide)
        return error_usage("there is nothing to profile; give a command, -p PID or -a");
    TRY(check_outputs(settings->page, settings->recorder.output.path));
    TRY(catalog_check_options(&settings->input.profile.names));

    struct live_options *live = &settings->recorder.live;
    live->selection = &settings->selection;
    live->command = invocation->arguments;
    live->command_line = invocation->command_line;
    live->run_control.quiet = settings->input.quiet;
    live->sampling.clock_for_cycles = true;
    live->sampling.paced = !selection->events.events.count && !live->sampling.frequency &&
                           !live->sampling.period && !live->sampling.wall;
    /* Other people's arguments are not ours to store. */
    live->notes_arguments = !settings->no_arguments && (!is_wide || selection->pids.count);
    AUTO(output_file_deinit) struct output_file recording = {0};
    settings->recorder.output.kept = &recording;
    settings->recorder.names_jit_code = !settings->no_jit_maps;
    struct recorder_result result;
    TRY(recorder_run(&settings->recorder, &result));
    TRY(show(settings, &recording, invocation->arguments));
    if (result.by_signal)
        exit_if_interrupted(result.status);
    invocation->status = result.status;
    return NULL;
}

const struct command profile_command = {
    .name = "profile",
    .summary = "record a command, and show where its time goes",
    .usage = "[OPTIONS] [--] [COMMAND [ARGUMENT...]]",
    .description =
        "Records with whole stacks until the command ends, the duration has passed or Ctrl-C. Then "
        "prints the hottest functions and lines, and leaves the recording and a web page with a "
        "flame graph. The command's exit status is passed on.\n\n"
        "With -p it also takes the children that already run, unless --no-descendants is given. "
        "Without -F, -c, -e or --wall it takes 1,000 samples at 2,000 Hz, and the rest at 277 "
        "Hz.\n\n"
        "The page is one file that works offline. It holds the command line, the arguments of each "
        "process and the source text "
        "around the hot lines. To share one without them, use 'sonde export --format html'.",
    .examples = "# a command\n"
                "sonde profile -- ./server --bench\n"
                "# ten seconds of a running process, with the time that it waits\n"
                "sonde profile --wall -p 1234 --duration 10",
    .options = options,
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct profile_settings),
    .defaults =
        &(const struct profile_settings){
            .selection.descendants = true,
            .recorder = {.live.sampling.call_graph = {.mode = CALL_GRAPH_DWARF},
                         .output.path = "perf.data",
                         .no_verdict = true},
            .page = "profile.html",
        },
    .run = run,
};

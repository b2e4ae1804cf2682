#include "cli/input.h"
#include "perfdata/rewrite.h"

#include <inttypes.h>

struct repair_settings {
    struct input_settings input;
    struct writer_options output;
};

#define SETTINGS struct repair_settings

static const struct option options[] = {
    {OPTIONS_OF(input, file_options)},
    {OPTION(STRING, 'o', "output", output.path), "FILE",
     "the new recording; - for standard output"},
    {OPTION(INT, 'z', "compression-level", output.compression), "LEVEL",
     "compress it with zstd, at level 1 by default", VALUE_IF_ATTACHED, "1"},
    {0},
};

static struct error *run(void *argument, struct invocation *invocation)
{
    struct repair_settings *settings = argument;
    if (!settings->output.path)
        return error_usage("name the new recording with -o FILE");
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    TRY(input_open(&settings->input, &reader));
    struct writer_totals totals;
    TRY(rewrite_recording(
        reader, &(struct rewrite_options){.output = settings->output, .salvage = true}, &totals));
    notice("wrote %" PRIu64 " samples to %s", totals.samples, settings->output.path);
    return NULL;
}

const struct command repair_command = {
    .name = "repair",
    .summary = "make a whole file of a cut or damaged recording",
    .usage = "[-i FILE] -o FILE",
    .description =
        "Copies every whole record into a new file that perf opens too. The recording may be "
        "sonde's or perf's, and may have been cut short, damaged, or left behind by a recorder "
        "that was killed. A pipe, a directory or a file of a newer perf becomes a plain file that "
        "older versions of perf read.",
    .examples = "# after the recorder was killed\n"
                "sonde repair -i perf.data -o repaired.data",
    .options = options,
    .settings_size = sizeof(struct repair_settings),
    .run = run,
};

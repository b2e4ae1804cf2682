#include "cli/summary.h"

#include "view/census.h"
#include "view/header.h"

#include <unistd.h>

#define SETTINGS struct summary_settings

const struct option header_options[] = {
    {OPTION(FLAG, 0, "header", header), NULL,
     "start with where and how the recording was made; its cmdline can be pasted into a shell"},
    {OPTION(FLAG, 0, "header-only", header_only), NULL, "print only that"},
    {OPTION(FLAG, 'I', "show-info", extended), NULL, "add the machine's topology to it"},
    {0},
};

struct error *summary_print(const struct summary_settings *summary,
                            const struct input_settings *input, struct reader *reader, bool *done)
{
    *done = summary->header_only || summary->stats;
    if (*done && input->paths.count > 1)
        return error_usage("--header-only and --stats describe one recording; give -i once");
    AUTO(out_deinit) struct out out = out_to_fd(STDOUT_FILENO);
    if (summary->header || summary->header_only)
        header_write(&out, reader, summary->extended);
    if (summary->stats && !summary->header_only) {
        AUTO(census_deinit) struct census census;
        TRY(census_take(&census, reader));
        census_write(&out, &census, reader_source(reader)->recording);
        input_tell_caveat(input, reader);
    }
    return out_finish(&out);
}

#include "cli/header_options.h"

#include "view/text/header.h"
#include "view/text/record_stats.h"

#include <unistd.h>

#define SETTINGS struct header_settings

const struct option header_options[] = {
    {OPTION(FLAG, 0, "header", header), NULL,
     "start with where and how the recording was made; its cmdline can be pasted into a shell"},
    {OPTION(FLAG, 0, "header-only", header_only), NULL, "print only that"},
    {OPTION(FLAG, 'I', "show-info", extended), NULL, "add the machine's topology to it"},
    {0},
};

struct error *header_print(const struct header_settings *summary,
                           const struct input_settings *input, struct perfdata_reader *reader,
                           bool *done)
{
    *done = summary->header_only || summary->stats;
    if (*done && input->paths.count > 1)
        return error_usage("--header-only and --stats describe one recording; give -i once");
    if (summary->stats && input->filter.test)
        return error_usage("--stats counts every record, and takes no --filter; "
                           "count samples with 'sonde trace -i FILE --by event --filter EXPR'");
    AUTO(out_deinit) struct out out = out_to_fd(STDOUT_FILENO);
    if (summary->header || summary->header_only)
        header_write(&out, reader, summary->extended);
    if (summary->stats && !summary->header_only) {
        AUTO(record_stats_deinit) struct record_stats record_stats;
        TRY(record_stats_read(&record_stats, reader));
        record_stats_write(&out, &record_stats, reader_source(reader)->recording);
        input_warn_of_caveat(input, reader);
    }
    return out_finish(&out);
}

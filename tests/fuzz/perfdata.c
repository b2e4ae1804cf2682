/* A recording, through the reader and all that `script`, `report`, `export` and `trace` do with it.
 */
#include "base/file.h"
#include "fuzz.h"
#include "perfdata/reader.h"
#include "trace/trace.h"
#include "view/export/firefox.h"
#include "view/export/flame_graph.h"
#include "view/export/pprof.h"
#include "view/script/script.h"
#include "view/text/header.h"
#include "view/text/record_stats.h"
#include "view/trace/trace_view.h"

#include <sys/mman.h>

/* A path in the input must not open a file of this machine. */
static const struct catalog_options no_files = {.symfs = "/nonexistent", .kallsyms = "/dev/null"};

static struct error *count(struct out *out, struct perfdata_reader *reader)
{
    header_write(out, reader, true);
    AUTO(record_stats_deinit) struct record_stats record_stats;
    TRY(record_stats_read(&record_stats, reader));
    record_stats_write(out, &record_stats, reader_source(reader)->recording);
    return NULL;
}

static struct error *print(struct out *out, struct perfdata_reader *reader)
{
    struct script_options options = {.frames.stop = &(string_vec){0},
                                     .filter = &(struct sample_filter){0}};
    memset(&options.records, true, sizeof options.records);
    for (size_t i = 0; i < CLASS_COUNT; i++)
        options.fields.by_class[i].added = SHOW_TOD * 2 - 1;
    AUTO(system_deinit) struct recorded_system system;
    system_init(&system, &no_files, SAME_SYMBOL);
    return script_write(out, &(struct pipeline){.source = reader_source(reader), .system = &system},
                        &options);
}

static struct error *export(struct out *out, struct perfdata_reader *reader)
{
    AUTO_PTR(profile_destroy)
    struct profile *profile = profile_create(&(struct profile_options){
        .names = no_files, .stacks = STACKS_BY_ADDRESS, .timeline = true});
    TRY(profile_add(profile, reader_source(reader), NULL, NULL));
    pprof_write(out, profile, 0);
    firefox_write(out, profile, 0);
    flame_graph_write(out, profile, 0);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct error *(*const uses[])(struct out *, struct perfdata_reader *) = {count, print,
                                                                                    export};
    setenv("SONDE_THREADS", "1", false);
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    BUG_UNLESS(fd >= 0 && write_all(fd, data, size) == 0);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    const struct trace_options trace = {
        .live.run_control.quiet = true,
        .query = {.view = &trace_text_view, .slower_than = size % 2},
        .names = no_files,
        .output = "/dev/null"};
    error_free(trace_read(&trace, path));
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        AUTO(out_deinit) struct out out = {0};
        AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
        AUTO_PTR(error_free) struct error *error = reader_open(path, &reader);
        if (error)
            break;
        error = uses[i](&out, reader);
    }
    return 0;
}

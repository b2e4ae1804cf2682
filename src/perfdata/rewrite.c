#include "perfdata/rewrite.h"

#include "base/clock.h"
#include "base/text.h"
#include "binary/cache/names_section.h"
#include "binary/source/function_record.h"
#include "perfdata/count_note.h"
#include "perfdata/sample.h"
#include "perfdata/tracing_data.h"

#include <sys/stat.h>

struct rewrite {
    const struct rewrite_options *options;
    const struct recording *recording;
    struct perfdata_writer *writer;
    bool ordered;       /* its rounds mean something */
    bool output_failed; /* the error is not the input's */
    bool swapped;
    uint64_t position;
    size_t damaged; /* records that were left out */
};

/* The writer describes the recording anew. perf's other records are kept only if they are as we
 * would write them: aligned and in our byte order. */
static bool is_copied(const struct rewrite *rewrite, const void *record)
{
    struct perf_event_header header = record_header(record);
    const char *body = (const char *)record + sizeof header;
    size_t size = header.size - sizeof header;
    switch (header.type) {
    case RECORD_ATTR:
    case RECORD_TRACING_DATA:
    case RECORD_FEATURE:
    case RECORD_BUILD_ID:
    case RECORD_AUXTRACE:
    case RECORD_AUXTRACE_INFO:
        return false;
    case RECORD_NAMES:
        return header.size % 8 == 0 &&
               (names_section_starts(body, size) || count_note_starts(body, size) ||
                function_record_starts(body, size));
    case RECORD_FINISHED_ROUND:
        return rewrite->ordered;
    default:
        return record_type_name(header.type) &&
               (header.type < RECORD_ATTR || (!rewrite->swapped && header.size % 8 == 0));
    }
}

static struct error *check_record(const struct rewrite *rewrite, const void *record,
                                  uint64_t file_offset, struct sideband *sideband)
{
    struct sample sample;
    if (record_header(record).type != PERF_RECORD_SAMPLE)
        return sideband_decode(rewrite->recording, record, file_offset, sideband);
    return sample_decode(rewrite->recording, record, &sample)
               ? NULL
               : sample_error(rewrite->recording, record, file_offset);
}

static struct error *write_record(const struct rewrite *rewrite, const void *record,
                                  const struct sideband *sideband)
{
    struct perf_event_header header = record_header(record);
    if (header.type == RECORD_BUILD_ID && !rewrite->swapped)
        return writer_add_build_id(rewrite->writer, sideband->mmap.path, &sideband->mmap.build_id,
                                   sideband_is_kernel(sideband));
    struct rewritten_record edited = {.record = record,
                                      .sideband =
                                          header.type == PERF_RECORD_SAMPLE ? NULL : sideband,
                                      .position = rewrite->position};
    if (rewrite->options->edit)
        TRY(rewrite->options->edit(rewrite->options->context, rewrite->writer, &edited));
    if (edited.record && is_copied(rewrite, edited.record))
        TRY(writer_add(rewrite->writer, edited.record, record_header(edited.record).size));
    bool may_be_awaited = header.type == RECORD_FINISHED_ROUND && writer_is_pipe(rewrite->writer);
    return may_be_awaited ? writer_flush(rewrite->writer) : NULL;
}

/* The rest of a message recommends `repair`. */
static int first_line(const struct error *error)
{
    return (int)strcspn(error->message, "\n");
}

static struct error *copy_record(void *context, const void *record, uint64_t file_offset)
{
    struct rewrite *rewrite = context;
    struct sideband sideband;
    struct error *error = check_record(rewrite, record, file_offset, &sideband);
    if (!error) {
        error = write_record(rewrite, record, &sideband);
        rewrite->output_failed = error;
    } else if (rewrite->options->salvage) {
        if (!rewrite->damaged++)
            notice("%.*s", first_line(error), error->message);
        error_free(STEAL(error));
    }
    rewrite->position += record_header(record).size;
    return error;
}

/* perf writes the formats last. A tracepoint keeps its id only until the next boot. */
static void restore_formats(struct recording *recording)
{
    bool lacking = false;
    VEC_FOREACH (event, &recording->events)
        lacking |= (*event)->attr.base.type == PERF_TYPE_TRACEPOINT && !recording->traced_machine;
    if (!lacking)
        return;
    uint64_t boot = (clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME)) / NS_PER_S;
    AUTO_PTR(error_free)
    struct error *error = recording->origin.finished < (int64_t)boot
                              ? error_new("it was not written since this machine started")
                              : recording_load_formats(recording);
    if (error) {
        notice("%s lacks its tracepoints' formats, so their fields cannot be shown: %s",
               recording->name, error->message);
        return;
    }
    notice("%s lacks its tracepoints' formats: this kernel's are used", recording->name);
    VEC_FOREACH (event, &recording->events)
        if ((*event)->tracepoint && !recording->features[FEATURE_EVENT_DESC].data)
            (*event)->name = (*event)->tracepoint;
}

/* It tells whether a binary or a JIT map can be the one that was sampled. */
static void keep_time(struct perfdata_writer *writer, const struct recording *recording)
{
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = recording->origin.finished}};
    if (recording->origin.finished && writer_path(writer))
        futimens(writer_file(writer)->fd, times);
}

/* A copy may leave things out, so it takes neither the input's name nor, by way of PATH.old, its
 * place. */
static struct error *refuse_input_as_output(const struct perfdata_reader *reader, const char *path)
{
    AUTO_FREE char *taken = text_equals(path, "-") ? NULL : realpath(path, NULL);
    if (!taken)
        return NULL;
    AUTO_FREE char *old = xasprintf("%s.old", taken);
    if (reader_reads(reader, taken))
        return error_usage("the copy would overwrite the recording %s; give another -o", path);
    if (reader_reads(reader, old))
        return error_usage("keeping %s as %s would overwrite the recording; give another -o", path,
                           old);
    return NULL;
}

struct error *rewrite_recording(struct perfdata_reader *reader,
                                const struct rewrite_options *options, struct writer_totals *totals)
{
    struct recording *recording = reader_source(reader)->recording;
    TRY(refuse_input_as_output(reader, options->output.path));
    if (options->salvage)
        restore_formats(recording);
    AUTO_PTR(writer_destroy) struct perfdata_writer *writer = NULL;
    TRY(writer_create(&options->output, recording, &writer));
    struct rewrite rewrite = {.options = options,
                              .recording = recording,
                              .writer = writer,
                              .ordered = !recording->features[FEATURE_DIR_FORMAT].data,
                              .swapped = reader_layout(reader)->swapped};
    struct error *error = reader_each_record(reader, copy_record, &rewrite);
    if (error && (rewrite.output_failed || !options->salvage))
        return error;
    if (error)
        notice("%.*s: the rest is left out", first_line(error), error->message);
    error_free(error);
    if (rewrite.damaged)
        notice("damaged records that are left out: %zu", rewrite.damaged);
    if (reader_totals(reader)->aux_bytes)
        notice("the AUX data (a hardware trace) of %s is left out", recording->name);
    TRY(writer_flush(writer));
    keep_time(writer, recording);
    if (options->complete)
        TRY(options->complete(options->context, writer));
    TRY(writer_finish(writer));
    keep_time(writer, recording);
    *totals = writer_totals(writer);
    return writer_commit(writer);
}

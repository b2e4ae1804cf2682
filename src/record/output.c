#include "record/output.h"

#include "base/clock.h"
#include "base/text.h"
#include "perfdata/writer.h"
#include "profile/system/history.h"
#include "record/cgroup_records.h"
#include "record/flight_recorder.h"
#include "record/function_records.h"
#include "record/name_records.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define FLUSH_INTERVAL_NS (100 * NS_PER_MS)
#define STAMP_UNIT_NS (10 * NS_PER_MS)

struct record_output {
    struct output_options options;
    struct record_encoder *record_encoder;
    struct symbol_saver *symbol_saver;
    bool quiet;
    bool provisional; /* it has its name, but the recording has yet to start */

    struct perfdata_writer *writer;
    struct out pending;
    struct name_records *names; /* NULL if none go among the records */
    struct function_records functions;
    struct cgroup_records cgroups;
    uint64_t opened_at, flushed_at;
    uint64_t preamble_bytes; /* of this file's records, those that only restate the present */
    /* It holds samples as they are stored, and other records in the live layout. */
    struct flight_recorder flight_recorder;
    /* As of the last record that was written or fell out of the flight, which is behind the history
     * that stacks are unwound by. */
    struct system_history *history;

    VEC(char *) finished; /* the names that have a timestamp and are kept, oldest first */
    char *last_path;      /* of the file that was finished last */
    uint64_t last_stamp;
    struct output_totals totals;
};

static struct error *open_file(struct record_output *output)
{
    struct writer_options options = {output->options.path, output->options.compression};
    struct recording *recording = &output->record_encoder->recording;
    recording->first_time = recording->last_time = 0;
    output->opened_at = clock_ns(CLOCK_MONOTONIC);
    return writer_create(&options, recording, &output->writer);
}

struct error *output_create(const struct output_options *options,
                            struct record_encoder *record_encoder,
                            struct symbol_saver *symbol_saver, size_t flight_size, bool quiet,
                            struct record_output **created)
{
    struct record_output *output = *created = NEW(struct record_output);
    *output = (struct record_output){.options = *options,
                                     .record_encoder = record_encoder,
                                     .symbol_saver = symbol_saver,
                                     .functions.table = options->functions,
                                     .quiet = quiet,
                                     .history = history_create(record_encoder->live, NULL),
                                     .flight_recorder.capacity = flight_size};
    output->options.path = options->path ? options->path : "perf.data";
    output->options.timestamped |= options->switches;
    if (output->options.timestamped && text_equals(output->options.path, "-"))
        return error_usage("--switch-output and --timestamp-filename need a file, not a pipe");
    TRY(open_file(output));
    /* A flight recorder writes nothing to a file before it finishes it. */
    if (symbol_saver && (writer_is_pipe(output->writer) ||
                         (writer_path(output->writer) && !record_encoder->all_overwrite)))
        output->names = name_records_create(record_encoder->live, !writer_is_pipe(output->writer));
    if (output->options.timestamped && !writer_path(output->writer))
        return error_usage("--switch-output and --timestamp-filename need a regular file");
    if (options->finished && !writer_path(output->writer))
        return error_usage("--push needs a regular file");
    /* With no earlier file to protect, this one can be there before the command is. */
    output->provisional =
        writer_path(output->writer) && lstat(output->options.path, &(struct stat){0}) < 0;
    return output->provisional ? writer_commit(output->writer) : NULL;
}

void output_destroy(struct record_output *output)
{
    if (!output)
        return;
    if (output->provisional)
        output_file_remove(writer_file(output->writer));
    if (output->options.kept && output->last_path && output->writer) {
        *output->options.kept = *writer_file(output->writer);
        *writer_file(output->writer) = (struct output_file){0};
    }
    if (output->writer)
        writer_destroy(output->writer);
    out_deinit(&output->pending);
    name_records_destroy(output->names);
    function_records_deinit(&output->functions);
    cgroup_records_deinit(&output->cgroups);
    flight_recorder_deinit(&output->flight_recorder);
    history_destroy(output->history);
    VEC_FOREACH (name, &output->finished)
        free(*name);
    free(output->last_path);
    VEC_FREE(&output->finished);
    free(output);
}

struct error *output_commit(struct record_output *output)
{
    bool named = output->provisional;
    output->provisional = false;
    return named ? NULL : writer_commit(output->writer);
}

static void follow_record(struct record_output *output, const void *record)
{
    if (record_header(record).type == PERF_RECORD_SAMPLE)
        return;
    struct sideband decoded;
    BUG_UNLESS(!sideband_decode(output->record_encoder->live, record, 0, &decoded));
    history_apply(output->history, &decoded, 0);
    if (history_should_forget(output->history))
        history_forget(output->history);
}

static void trim_flight(struct record_output *output)
{
    while (flight_recorder_overflows(&output->flight_recorder))
        follow_record(output, flight_recorder_take(&output->flight_recorder));
}

static void name_cgroup(struct record_output *output, const struct sample *sample)
{
    AUTO(out_deinit) struct out record = {0};
    cgroup_records_add(&output->cgroups, sample, &record);
    if (record.length)
        record_encoder_put_record(output->record_encoder, record.data, &output->pending);
}

void output_sample(struct record_output *output, const struct sample *sample,
                   const struct callchain *chain)
{
    if (sample->cgroup)
        name_cgroup(output, sample);
    bool overwrites = output->record_encoder->events.items[sample->event->index].overwrites;
    record_encoder_put_sample(output->record_encoder, sample, chain,
                              overwrites ? flight_recorder_tail(&output->flight_recorder)
                                         : &output->pending);
    if (output->names)
        name_records_add_sample(output->names, sample, chain);
    if (overwrites)
        trim_flight(output);
}

static void write_record(struct record_output *output, const void *record)
{
    record_encoder_put_record(output->record_encoder, record, &output->pending);
    if (output->options.switches)
        follow_record(output, record);
}

void output_record(struct record_output *output, const void *record)
{
    if (output->names)
        name_records_add_record(output->names, record);
    if (output->record_encoder->all_overwrite) {
        out_bytes(flight_recorder_tail(&output->flight_recorder), record,
                  record_header(record).size);
        trim_flight(output);
    } else {
        write_record(output, record);
    }
}

static struct error *write_names(struct record_output *output)
{
    AUTO(out_deinit) struct out records = {0};
    if (output->names)
        name_records_write(output->names, &records);
    return records.length ? writer_add(output->writer, records.data, records.length) : NULL;
}

static struct error *write_pending(struct record_output *output)
{
    size_t size = output->pending.length;
    output->pending.length = 0;
    AUTO(out_deinit) struct out functions = {0};
    function_records_write(&output->functions, output->pending.data, size, &functions);
    if (functions.length)
        TRY(writer_add(output->writer, functions.data, functions.length));
    return size ? writer_add(output->writer, output->pending.data, size) : NULL;
}

static void write_present(struct record_output *output)
{
    AUTO(out_deinit) struct out records = {0};
    history_write_present(output->history, &records);
    for (size_t at = 0; at < records.length; at += record_header(records.data + at).size)
        record_encoder_put_record(output->record_encoder, records.data + at, &output->pending);
    output->preamble_bytes = output->pending.length;
}

static struct error *write_flight(struct record_output *output)
{
    if (output->record_encoder->all_overwrite)
        write_present(output);
    for (const void *record; (record = flight_recorder_take(&output->flight_recorder));) {
        if (record_header(record).type == PERF_RECORD_SAMPLE)
            out_bytes(&output->pending, record, record_header(record).size);
        else
            write_record(output, record);
        if (output->pending.length >= RECORD_BLOCK_SIZE)
            TRY(write_pending(output));
    }
    return write_pending(output);
}

/* A recording without its names is still a recording. */
static struct error *add_names(struct record_output *output)
{
    if (!output->symbol_saver || !writer_path(output->writer))
        return NULL;
    TRY(writer_flush(output->writer));
    AUTO(out_deinit) struct out names = {0};
    AUTO_PTR(error_free)
    struct error *error =
        symbol_saver_write_names(output->symbol_saver, writer_path(output->writer),
                                 name_records_written(output->names), &names);
    if (error)
        notice("the recording will not carry its functions' names: %s", error->message);
    recording_set_feature(&output->record_encoder->recording, FEATURE_SONDE_NAMES, out_peek(&names),
                          error ? 0 : names.length);
    return NULL;
}

/* As perf names them: NAME.YYYYmmddHHMMSScc. Two in one hundredth of a second still differ. */
static char *stamped_name(struct record_output *output)
{
    output->last_stamp = MAX(clock_ns(CLOCK_REALTIME) / STAMP_UNIT_NS, output->last_stamp + 1);
    time_t seconds = (time_t)(output->last_stamp / 100);
    struct tm local;
    char date[32] = "";
    (void)strftime(date, sizeof date, "%Y%m%d%H%M%S", localtime_r(&seconds, &local));
    return xasprintf("%s.%s%02u", path_basename(output->options.path), date,
                     (unsigned)(output->last_stamp % 100));
}

static struct error *stamp_file(struct record_output *output)
{
    struct output_file *file = writer_file(output->writer);
    AUTO_FREE char *name = stamped_name(output);
    for (struct error *error; (error = output_file_rename(file, name));) {
        if (error->code != EEXIST)
            return error;
        error_free(error); /* another run finished a file at the same moment */
        free(name);
        name = stamped_name(output);
    }
    if (!output->quiet && output->options.switches)
        notice("wrote %s", file->path);
    VEC_PUSH(&output->finished, STEAL(name));
    if (output->finished.count > MAX(output->options.most_files, 1)) {
        char **paths = output->finished.items;
        if (output->options.most_files)
            unlinkat(file->folder, paths[0], 0);
        free(paths[0]);
        memmove(paths, paths + 1, --output->finished.count * sizeof *paths);
    }
    return NULL;
}

struct error *output_finish(struct record_output *output)
{
    if (writer_is_pipe(output->writer) || name_records_written(output->names))
        TRY(write_names(output));
    TRY(write_pending(output));
    TRY(write_flight(output));
    TRY(add_names(output));
    TRY(writer_finish(output->writer));
    struct writer_totals totals = writer_totals(output->writer);
    output->totals.samples += totals.samples;
    output->totals.bytes += totals.file_bytes;
    output->totals.files++;
    struct output_file *file = writer_file(output->writer);
    if (output->options.finished)
        output->options.finished(output->options.context, file->reopening);
    if (file->regular && !output_file_locate(file))
        notice("%s was deleted while it was being recorded", file->path);
    else if (output->options.timestamped)
        TRY(stamp_file(output));
    free(output->last_path);
    output->last_path = xstrdup(file->regular ? file->path : output->options.path);
    return NULL;
}

static struct error *switch_file(struct record_output *output)
{
    TRY(output_finish(output));
    writer_destroy(STEAL(output->writer));
    output->record_encoder->recording.features[FEATURE_SONDE_NAMES] = (struct recording_feature){0};
    TRY(open_file(output));
    TRY(output_commit(output));
    if (output->names)
        name_records_restart(output->names);
    function_records_restart(&output->functions);
    cgroup_records_restart(&output->cgroups);
    if (!output->record_encoder->all_overwrite)
        write_present(output);
    return write_pending(output);
}

static bool switch_is_due(const struct record_output *output, struct live_mark mark, uint64_t now)
{
    const struct output_options *options = &output->options;
    struct writer_totals totals = writer_totals(output->writer);
    uint64_t size =
        options->compression ? totals.file_bytes : totals.record_bytes - output->preamble_bytes;
    return options->switches &&
           (mark.snapshot ||
            (options->switch_ns && now - output->opened_at >= options->switch_ns) ||
            (options->switch_size && totals.samples && size >= options->switch_size));
}

/* A file's first records wait for a moment. If it is finished by then, they are named only once. */
static bool holds_back(const struct record_output *output, uint64_t now)
{
    return output->names && now - output->opened_at < FLUSH_INTERVAL_NS &&
           output->pending.length < RECORD_BLOCK_SIZE && !writer_is_pipe(output->writer) &&
           !output->options.switches && !output->options.most_bytes;
}

struct error *output_end_block(struct record_output *output, struct live_mark mark, bool ends_round,
                               bool *full)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (holds_back(output, now))
        return NULL;
    bool any = output->pending.length;
    TRY(write_names(output));
    TRY(write_pending(output));
    /* The flight's samples come last in a file, and are older than much that is before them. */
    if (any && ends_round && !output->record_encoder->any_overwrites)
        TRY(writer_end_round(output->writer));
    if (now - output->flushed_at >= FLUSH_INTERVAL_NS || writer_is_pipe(output->writer)) {
        output->flushed_at = now;
        TRY(writer_flush(output->writer));
    }
    uint64_t written = output->totals.bytes + writer_totals(output->writer).file_bytes;
    *full = output->options.most_bytes && written >= output->options.most_bytes;
    return switch_is_due(output, mark, now) ? switch_file(output) : NULL;
}

void output_keep_functions(struct record_output *output)
{
    const struct out *flight = &output->flight_recorder.records;
    function_table_keep(output->functions.table, output->pending.data, output->pending.length);
    function_table_keep(output->functions.table, flight->data, flight->length);
}

struct output_totals output_totals(const struct record_output *output)
{
    return output->totals;
}

const char *output_path(const struct record_output *output)
{
    return output->last_path;
}

#include "record/output.h"

#include "base/clock.h"
#include "base/text.h"
#include "perfdata/writer.h"
#include "profile/system/history.h"
#include "record/cgroup_records.h"
#include "record/finisher.h"
#include "record/flight_recorder.h"
#include "record/function_records.h"
#include "record/name_records.h"
#include "record/namespace_records.h"

#include <sys/stat.h>

#define FLUSH_INTERVAL_NS (100 * NS_PER_MS)

struct record_output {
    struct output_options options;
    struct record_encoder *record_encoder;
    struct symbol_saver *symbol_saver;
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
    uint64_t history_time;
    struct namespace_records namespaces;

    struct file_finisher finisher;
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
    *output = (struct record_output){
        .options = *options,
        .record_encoder = record_encoder,
        .symbol_saver = symbol_saver,
        .functions.table = options->functions,
        .finisher = {.options = &output->options, .symbol_saver = symbol_saver, .quiet = quiet},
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
    bool has_finished = output->writer && output_totals(output).files;
    finisher_deinit(&output->finisher);
    if (output->provisional)
        output_file_remove(writer_file(output->writer));
    if (output->options.kept && has_finished) {
        *output->options.kept = *writer_file(output->writer);
        *writer_file(output->writer) = (struct output_file){0};
    }
    if (output->writer)
        writer_destroy(output->writer);
    out_deinit(&output->pending);
    name_records_destroy(output->names);
    function_records_deinit(&output->functions);
    cgroup_records_deinit(&output->cgroups);
    namespace_records_deinit(&output->namespaces);
    flight_recorder_deinit(&output->flight_recorder);
    history_destroy(output->history);
    free(output);
}

struct error *output_commit(struct record_output *output)
{
    bool named = output->provisional;
    output->provisional = false;
    return named ? NULL : writer_commit(output->writer);
}

static struct saver_present describe_present(const struct record_output *output)
{
    struct saver_present present = {.live = output->record_encoder->live,
                                    .time = output->history_time};
    history_write_present(output->history, &present.records);
    return present;
}

/* Returns whether the history has just forgotten. */
static bool follow_record(struct record_output *output, const void *record)
{
    if (record_header(record).type == PERF_RECORD_SAMPLE)
        return false;
    struct sideband decoded;
    BUG_UNLESS(!sideband_decode(output->record_encoder->live, record, 0, &decoded));
    namespace_records_observe(&output->namespaces, &decoded);
    history_apply(output->history, &decoded, 0);
    output->history_time = MAX(output->history_time, decoded.time);
    if (!history_should_forget(output->history))
        return false;
    history_forget(output->history);
    return true;
}

static void trim_flight(struct record_output *output)
{
    bool forgot = false;
    while (flight_recorder_overflows(&output->flight_recorder))
        forgot |= follow_record(output, flight_recorder_take(&output->flight_recorder));
    /* What has fallen out of the flight will be in no file. */
    if (forgot && output->record_encoder->all_overwrite && output->symbol_saver &&
        !output->finisher.is_busy) {
        struct saver_present present = describe_present(output);
        symbol_saver_forget(output->symbol_saver, &present);
        out_deinit(&present.records);
    }
}

static uint64_t name_cgroup(struct record_output *output, const struct sample *sample)
{
    AUTO(out_deinit) struct out record = {0};
    uint64_t id = cgroup_records_find(&output->cgroups, sample);
    cgroup_records_add(&output->cgroups, id, sample, &record);
    if (record.length)
        record_encoder_put_record(output->record_encoder, record.data, &output->pending);
    return id;
}

void output_sample(struct record_output *output, const struct sample *sample,
                   const struct callchain *chain)
{
    uint64_t type = sample->event->attr.base.sample_type;
    uint64_t cgroup = type & PERF_SAMPLE_CGROUP ? name_cgroup(output, sample) : 0;
    bool overwrites = output->record_encoder->events.items[sample->event->index].overwrites;
    struct out *out =
        overwrites ? flight_recorder_tail(&output->flight_recorder) : &output->pending;
    record_encoder_put_sample(output->record_encoder, sample, chain, out);
    if (cgroup != sample->cgroup) {
        int later =
            __builtin_popcountll(type & (PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE));
        memcpy(out->data + out->length - (size_t)(later + 1) * sizeof cgroup, &cgroup,
               sizeof cgroup);
    }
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

static void put_records(struct record_output *output, const struct out *records)
{
    for (size_t at = 0; at < records->length; at += record_header(records->data + at).size)
        record_encoder_put_record(output->record_encoder, records->data + at, &output->pending);
}

static void write_present(struct record_output *output, const struct out *records)
{
    AUTO(out_deinit) struct out namespaces = {0};
    namespace_records_write(&output->namespaces, &namespaces);
    put_records(output, records);
    put_records(output, &namespaces);
    output->preamble_bytes = output->pending.length;
}

static struct error *write_flight(struct record_output *output)
{
    if (output->record_encoder->all_overwrite) {
        AUTO(out_deinit) struct out records = {0};
        history_write_present(output->history, &records);
        write_present(output, &records);
    }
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

static struct error *close_file(struct record_output *output, struct closed_file *file)
{
    if (writer_is_pipe(output->writer) || name_records_any_written(output->names))
        TRY(write_names(output));
    TRY(write_pending(output));
    TRY(write_flight(output));
    TRY(finisher_wait(&output->finisher));
    *file = (struct closed_file){.writer = output->writer,
                                 .recording = output->record_encoder->recording,
                                 .known = name_records_restart(output->names)};
    return NULL;
}

struct error *output_finish(struct record_output *output)
{
    struct closed_file file;
    TRY(close_file(output, &file));
    return finisher_run(&output->finisher, file);
}

static struct error *switch_file(struct record_output *output)
{
    struct closed_file file;
    TRY(close_file(output, &file));
    output->writer = NULL;
    struct error *error = open_file(output);
    file.next = error ? NULL : writer_file(output->writer);
    file.present = describe_present(output);
    if (!output->record_encoder->all_overwrite)
        write_present(output, &file.present.records);
    finisher_start(&output->finisher, file);
    TRY(error);
    function_records_restart(&output->functions);
    cgroup_records_restart(&output->cgroups);
    return write_pending(output);
}

static bool switch_is_due(const struct record_output *output, struct live_mark mark, uint64_t now)
{
    const struct output_options *options = &output->options;
    struct writer_totals totals = writer_totals(output->writer);
    uint64_t size =
        options->compression ? totals.file_bytes : totals.record_bytes - output->preamble_bytes;
    /* Rather than wait for the file before it, one of a given length runs a little longer. */
    return options->switches &&
           (mark.snapshot ||
            (options->switch_ns && now - output->opened_at >= options->switch_ns &&
             !output->finisher.is_busy) ||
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
    uint64_t most_bytes = output->options.most_bytes;
    if (most_bytes || !output->finisher.is_busy)
        TRY(finisher_wait(&output->finisher));
    *full = most_bytes &&
            output->finisher.totals.bytes + writer_totals(output->writer).file_bytes >= most_bytes;
    return switch_is_due(output, mark, now) ? switch_file(output) : NULL;
}

void output_keep_functions(struct record_output *output)
{
    const struct out *flight = &output->flight_recorder.records;
    function_table_keep(output->functions.table, output->pending.data, output->pending.length);
    function_table_keep(output->functions.table, flight->data, flight->length);
}

struct output_totals output_totals(struct record_output *output)
{
    error_free(finisher_wait(&output->finisher));
    return output->finisher.totals;
}

const char *output_path(const struct record_output *output)
{
    return output->finisher.last_path;
}

#include "perfdata/writer.h"

#include "base/file.h"
#include "perfdata/feature_writer.h"
#include "perfdata/sample.h"

#include <errno.h>
#include <unistd.h>
#include <zstd.h>

enum {
    FLUSH_SIZE = 256 << 10,
    /* What goes into one compressed record, which must have room for it even if it cannot shrink.
     */
    PACK_SIZE = 64000,
    /* perf expands a record into a buffer of this size, with what is left of the one before. */
    EXPANDED_SIZE_MAX = 528384,
    COMPRESSION_ZSTD = 1,
};

struct perfdata_writer {
    struct recording *recording;
    struct output_file file;
    struct file_header header;
    size_t listed_ids; /* how many the table of events has */
    struct out ready;  /* to be written as it is */
    struct out plain;  /* to be compressed */
    ZSTD_CCtx *zstd;
    int compression;
    bool round_is_open, was_cut;
    uint64_t written, first_time, last_time;
    struct writer_totals totals;
    int failure; /* errno */
};

void writer_destroy(struct perfdata_writer *writer)
{
    output_file_deinit(&writer->file);
    out_deinit(&writer->ready);
    out_deinit(&writer->plain);
    ZSTD_freeCCtx(writer->zstd);
    free(writer);
}

void writer_move_recording(struct perfdata_writer *writer, struct recording *recording)
{
    writer->recording = recording;
}

struct error *writer_commit(struct perfdata_writer *writer)
{
    return output_file_commit(&writer->file);
}

struct output_file *writer_file(struct perfdata_writer *writer)
{
    return &writer->file;
}

const char *writer_path(const struct perfdata_writer *writer)
{
    return writer->file.reopening;
}

bool writer_is_pipe(const struct perfdata_writer *writer)
{
    return !writer->file.seekable;
}

bool writer_was_cut(const struct perfdata_writer *writer)
{
    struct stat status;
    return writer->was_cut ||
           (writer->file.seekable && fstat(writer->file.fd, &status) == 0 &&
            S_ISREG(status.st_mode) && (uint64_t)status.st_size != writer->written);
}

struct writer_totals writer_totals(const struct perfdata_writer *writer)
{
    struct writer_totals totals = writer->totals;
    totals.file_bytes = writer->written + writer->ready.length;
    return totals;
}

static struct error *outcome(const struct perfdata_writer *writer)
{
    return writer->failure ? error_errno(writer->failure, "cannot write to %s", writer->file.path)
                           : NULL;
}

/* After a failure the header still counts only whole records. */
static void write_ready(struct perfdata_writer *writer)
{
    if (!writer->failure) {
        writer->was_cut = writer_was_cut(writer); /* the write would hide it behind a hole */
        writer->failure = write_all(writer->file.fd, writer->ready.data, writer->ready.length);
        if (!writer->failure)
            writer->written += writer->ready.length;
    }
    writer->ready.length = 0;
}

static void write_header(struct perfdata_writer *writer)
{
    if (!writer->failure && pwrite(writer->file.fd, &writer->header, sizeof writer->header, 0) < 0)
        writer->failure = errno;
}

/* perf can open a file whose header counts the records, even if it has no features. */
static void write_records(struct perfdata_writer *writer)
{
    if (!writer->ready.length)
        return;
    write_ready(writer);
    writer->header.data.size = writer->written - writer->header.data.offset;
    if (writer->file.seekable)
        write_header(writer);
}

static void pack_piece(struct perfdata_writer *writer, ZSTD_inBuffer in)
{
    struct perf_event_header header = {.type = RECORD_COMPRESSED};
    char *record = out_reserve(&writer->ready, RECORD_SIZE_MAX);
    ZSTD_outBuffer out = {.dst = record, .size = RECORD_SIZE_MAX, .pos = sizeof header};
    if (ZSTD_compressStream2(writer->zstd, &out, &in, ZSTD_e_flush) != 0)
        writer->failure = ENOMEM;
    header.size = (uint16_t)out.pos;
    memcpy(record, &header, sizeof header);
    writer->ready.length += out.pos;
}

static void pack(struct perfdata_writer *writer)
{
    for (size_t at = 0; at < writer->plain.length; at += PACK_SIZE)
        pack_piece(writer, (ZSTD_inBuffer){.src = writer->plain.data + at,
                                           .size = MIN(PACK_SIZE, writer->plain.length - at)});
    writer->plain.length = 0;
}

static void note_sample(struct perfdata_writer *writer, const void *record)
{
    uint64_t time = sample_glance(writer->recording, record).time;
    writer->totals.samples++;
    if (time && (!writer->first_time || time < writer->first_time))
        writer->first_time = time;
    writer->last_time = MAX(writer->last_time, time);
}

struct error *writer_add(struct perfdata_writer *writer, const void *records, size_t size)
{
    for (const uint8_t *at = records, *end = at + size; at < end;) {
        struct perf_event_header header = record_header(at);
        BUG_UNLESS(header.size >= sizeof header && header.size <= end - at);
        bool packed = writer->zstd && header.type < RECORD_ATTR;
        if (header.type == PERF_RECORD_SAMPLE)
            note_sample(writer, at);
        if (!packed || writer->plain.length + header.size > PACK_SIZE)
            pack(writer);
        out_bytes(packed ? &writer->plain : &writer->ready, at, header.size);
        if (writer->ready.length >= FLUSH_SIZE)
            write_records(writer);
        writer->round_is_open = header.type != RECORD_FINISHED_ROUND;
        at += header.size;
    }
    writer->totals.record_bytes += size;
    return outcome(writer);
}

struct error *writer_end_round(struct perfdata_writer *writer)
{
    struct perf_event_header round = {
        .type = RECORD_FINISHED_ROUND, .misc = 0, .size = sizeof round};
    return writer->round_is_open ? writer_add(writer, &round, sizeof round) : outcome(writer);
}

struct error *writer_add_build_id(struct perfdata_writer *writer, const char *path,
                                  const struct build_id *id, bool kernel)
{
    if (recording_add_build_id(writer->recording, path, id, kernel))
        put_build_id_record(&writer->ready, &VEC_LAST(&writer->recording->build_ids));
    return outcome(writer);
}

struct error *writer_flush(struct perfdata_writer *writer)
{
    pack(writer);
    write_records(writer);
    return outcome(writer);
}

static bool put_own_feature(struct perfdata_writer *writer, struct out *out, enum feature_id id)
{
    if (id == FEATURE_COMPRESSED && writer->zstd) {
        uint64_t stored = writer->header.data.size;
        uint32_t ratio =
            stored ? (uint32_t)((writer->totals.record_bytes + stored / 2) / stored) : 0;
        uint32_t fields[] = {0, COMPRESSION_ZSTD, (uint32_t)writer->compression, ratio,
                             EXPANDED_SIZE_MAX};
        out_bytes(out, fields, sizeof fields);
        return true;
    }
    if (id == FEATURE_SAMPLE_TIME && writer->last_time) {
        put_u64(out, writer->first_time);
        put_u64(out, writer->last_time);
        return true;
    }
    return id != FEATURE_COMPRESSED && id != FEATURE_SAMPLE_TIME &&
           put_feature(out, writer->recording, id, !writer->file.seekable);
}

static size_t count_ids(const struct recording *recording)
{
    size_t count = 0;
    VEC_FOREACH (event, &recording->events)
        count += (*event)->ids.count;
    return count;
}

/* The lists of ids, and then the table that points to them. */
static void put_events(struct perfdata_writer *writer)
{
    struct out *out = &writer->ready;
    const struct recording *recording = writer->recording;
    uint32_t attr_size = smallest_attr_size(recording);
    struct file_section ids = {writer->written + out->length};
    VEC_FOREACH (event, &recording->events)
        out_bytes(out, (*event)->ids.items, (*event)->ids.count * sizeof(uint64_t));
    writer->listed_ids = count_ids(recording);
    writer->header.attr_size = attr_size + sizeof ids;
    writer->header.attrs = (struct file_section){
        writer->written + out->length, writer->header.attr_size * recording->events.count};
    VEC_FOREACH (event, &recording->events) {
        ids.size = (*event)->ids.count * sizeof(uint64_t);
        put_attr(out, *event, attr_size);
        out_bytes(out, &ids, sizeof ids);
        ids.offset += ids.size;
    }
}

static void put_file_start(struct perfdata_writer *writer)
{
    struct out *out = &writer->ready;
    writer->header = (struct file_header){.magic = FILE_MAGIC, .size = sizeof writer->header};
    out_bytes(out, &writer->header, sizeof writer->header);
    put_events(writer);

    AUTO(out_deinit) struct out preamble = {0};
    for (unsigned id = 0; id < FEATURE_PERF_END; id++) {
        AUTO(out_deinit) struct out feature = {0};
        if (!put_own_feature(writer, &feature, id))
            continue;
        put_u64(&preamble, id);
        put_u64(&preamble, feature.length);
        out_bytes(&preamble, feature.data, feature.length);
        out_repeat(&preamble, 0, (ptrdiff_t)(-feature.length % 8));
    }
    put_u64(out, PREAMBLE_MAGIC);
    put_u64(out, preamble.length);
    out_move(out, &preamble);
    writer->header.data.offset = out->length;
    memcpy(out->data, &writer->header, sizeof writer->header);
}

static void put_tracing_record(struct out *out, const struct recording_feature *data)
{
    size_t start = record_begin(out, RECORD_TRACING_DATA, 0), size = ALIGN_UP(data->size, 8);
    put_u32(out, (uint32_t)size);
    record_end(out, start);
    out_bytes(out, data->data, data->size);
    out_repeat(out, 0, (ptrdiff_t)(size - data->size));
}

/* The topology may end with the CPUs' dies. perf tells by its size, which a record does not keep,
 * so in a pipe it always looks for them: no lists, and die 0 for each CPU. */
static void put_no_dies(struct out *out, const struct recording *recording)
{
    struct cursor counts = recording_feature(recording, FEATURE_NRCPUS);
    uint32_t cpus = cursor_u32(&counts);
    out_repeat(out, 0, (ptrdiff_t)(sizeof(uint32_t) * (1 + MIN(cpus, RECORD_SIZE_MAX))));
}

/* A feature that is too long for a record is left out, so each name also has a record. */
static struct error *put_pipe_start(struct perfdata_writer *writer)
{
    struct out *out = &writer->ready;
    const struct recording *recording = writer->recording;
    put_u64(out, FILE_MAGIC);
    put_u64(out, PIPE_HEADER_SIZE);
    uint32_t attr_size = smallest_attr_size(recording);
    VEC_FOREACH (event, &recording->events) {
        size_t start = record_begin(out, RECORD_ATTR, 0);
        put_attr(out, *event, attr_size);
        out_bytes(out, (*event)->ids.items, (*event)->ids.count * sizeof(uint64_t));
        if (!record_end(out, start))
            return error_new("%s has %zu counters, more than a pipe can list: write to a file",
                             (*event)->name, (*event)->ids.count);
    }
    /* perf refuses a pipe with a feature that it does not know, so the newest are left out, and
     * with them the mark of the last, which differs by version. */
    for (unsigned id = FEATURE_HOSTNAME; id <= FEATURE_PMU_CAPS; id++) {
        size_t start = record_begin(out, RECORD_FEATURE, 0);
        put_u64(out, id);
        if (!put_own_feature(writer, out, id)) {
            out->length = start;
            continue;
        }
        if (id == FEATURE_CPU_TOPOLOGY)
            put_no_dies(out, recording);
        record_end(out, start);
    }
    if (recording->features[FEATURE_TRACING_DATA].data)
        put_tracing_record(out, &recording->features[FEATURE_TRACING_DATA]);
    VEC_FOREACH (event, &recording->events) {
        if (!(*event)->ids.count)
            continue;
        size_t start = record_begin(out, RECORD_EVENT_UPDATE, 0);
        put_u64(out, EVENT_UPDATE_NAME);
        put_u64(out, (*event)->ids.items[0]);
        out_bytes(out, (*event)->name, strlen((*event)->name) + 1);
        record_end(out, start);
    }
    put_feature(out, recording, FEATURE_BUILD_ID, false);
    return NULL;
}

struct error *writer_create(const struct writer_options *options, struct recording *recording,
                            struct perfdata_writer **result)
{
    if (options->compression < 0 || options->compression > ZSTD_maxCLevel())
        return error_usage("compression level %d is not between 1 and %d", options->compression,
                           ZSTD_maxCLevel());
    AUTO_PTR(writer_destroy) struct perfdata_writer *writer = NEW(struct perfdata_writer);
    writer->recording = recording;
    writer->compression = options->compression;
    writer->round_is_open = true; /* so there is a record: no records mean an unfinished file */
    TRY(output_file_init(&writer->file, options->path, OUTPUT_RECORDING));
    if (options->compression) {
        writer->zstd = ZSTD_createCCtx();
        BUG_UNLESS(writer->zstd);
        ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, options->compression);
    }
    if (writer->file.seekable)
        put_file_start(writer);
    else
        TRY(put_pipe_start(writer));
    write_ready(writer);
    TRY(outcome(writer));
    *result = STEAL(writer);
    return NULL;
}

struct error *writer_finish(struct perfdata_writer *writer)
{
    TRY(writer_end_round(writer));
    TRY(writer_flush(writer));
    if (!writer->file.seekable)
        return NULL;

    AUTO(out_deinit) struct out sections = {0};
    AUTO_VEC VEC(struct file_section) table = {0};
    for (unsigned id = 0; id < FEATURE_LIMIT; id++) {
        size_t start = sections.length;
        if (put_own_feature(writer, &sections, id)) {
            VEC_PUSH(&table, (struct file_section){start, sections.length - start});
            writer->header.features[id / 64] |= UINT64_C(1) << id % 64;
        }
    }
    size_t table_size = table.count * sizeof *table.items;
    VEC_FOREACH (section, &table)
        section->offset += writer->written + table_size;
    out_bytes(&writer->ready, table.items, table_size);
    out_move(&writer->ready, &sections);
    if (count_ids(writer->recording) != writer->listed_ids)
        put_events(writer);
    write_ready(writer);
    write_header(writer);
    return outcome(writer);
}

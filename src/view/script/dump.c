#include "view/script/dump.h"

#include "view/script/dump_fields.h"
#include "view/script/script_records.h"
#include "view/text/record_stats.h"

enum {
    ROW_BYTES = 16,
    /* The columns of a row. */
    OFFSET_AT = 3,
    DIGITS_AT = 10,
    LETTERS_AT = DIGITS_AT + 3 * ROW_BYTES + 1,
    ROW_SIZE = LETTERS_AT + ROW_BYTES + 1,
};

static const struct recording *recording_of(const struct record_dump *dump)
{
    return dump->pipeline->source->recording;
}

void dump_init(struct record_dump *dump, struct perfdata_reader *reader, struct pipeline *pipeline,
               const struct sample_filter *filter)
{
    *dump = (struct record_dump){.reader = reader, .pipeline = pipeline, .filter = filter};
    const struct recording *recording = recording_of(dump);
    VEC_FOREACH (event, &recording->events)
        dump->sample_types |= (*event)->attr.base.sample_type;
    dump->all_have_ids =
        recording->events.count && recording->events.items[0]->attr.base.sample_id_all;
    for (size_t i = 0; i < MOST_WORKERS; i++)
        record_stats_init(&dump->workers[i].stats, recording);
}

void dump_deinit(struct record_dump *dump)
{
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        record_stats_deinit(&dump->workers[i].stats);
        out_deinit(&dump->workers[i].file_text);
    }
}

/* Most of a dump is these rows. The compiler works on all of a row's bytes at once. */
static void fill_row(char *row, const uint8_t *bytes)
{
    typedef uint8_t row_vector __attribute__((vector_size(ROW_BYTES)));
    row_vector all;
    memcpy(&all, bytes, sizeof all);
    row_vector plain = (row_vector)(all >= ' ') & (row_vector)(all <= '~');
    row_vector letters = (all & plain) | ('.' & ~plain);
    memcpy(row + LETTERS_AT, &letters, sizeof letters);
    row_vector high = all >> 4, low = all & 15;
    high += '0' + ((row_vector)(high > 9) & ('a' - '9' - 1));
    low += '0' + ((row_vector)(low > 9) & ('a' - '9' - 1));
#pragma GCC unroll 16
    for (size_t i = 0; i < ROW_BYTES; i++) {
        row[DIGITS_AT + 3 * i] = (char)high[i];
        row[DIGITS_AT + 3 * i + 1] = (char)low[i];
    }
}

static void put_rows(struct out *out, const uint8_t *bytes, size_t size)
{
    size_t text_size = ALIGN_UP(size, ROW_BYTES) / ROW_BYTES * ROW_SIZE;
    char *row = out_reserve(out, text_size);
    out->length += text_size;
    for (size_t at = 0; at < size; at += ROW_BYTES, row += ROW_SIZE) {
        memset(row, ' ', LETTERS_AT);
        row[0] = '.';
        byte_digits(row + OFFSET_AT, (uint8_t)(at >> 8));
        byte_digits(row + OFFSET_AT + 2, (uint8_t)at);
        row[OFFSET_AT + 4] = ':';
        row[ROW_SIZE - 1] = '\n';
        size_t left = size - at;
        if (left >= ROW_BYTES) {
            fill_row(row, bytes + at);
            continue;
        }
        fill_row(row, memcpy((uint8_t[ROW_BYTES]){0}, bytes + at, left));
        memset(row + DIGITS_AT + 3 * left, ' ', 3 * (ROW_BYTES - left));
        memset(row + LETTERS_AT + left, ' ', ROW_BYTES - left);
    }
}

static void put_size(struct out *out, uint16_t size)
{
    out_string(out, " [");
    dump_put_hex(out, size);
    out_string(out, "]: ");
}

/* All that comes before the record's name. */
static void put_start(struct record_dump *dump, struct pipeline_worker *worker, const void *record,
                      int32_t cpu, uint64_t time)
{
    struct dump_worker *own = &dump->workers[worker->index];
    const struct record_block *block = worker->block;
    if (own->file != block->file) {
        own->file = block->file;
        own->file_text.length = 0;
        out_textf(&own->file_text, "@%s", block->file);
    }
    struct out *out = worker->out;
    struct perf_event_header header = record_header(record);
    uint64_t offset = record_file_offset(block, (size_t)((const uint8_t *)record - block->data));
    out_char(out, '\n');
    dump_put_hex(out, offset);
    out_bytes(out, own->file_text.data, own->file_text.length);
    put_size(out, header.size);
    out_string(out, "event: ");
    out_unsigned(out, header.type, 0);
    out_string(out, "\n.\n. ... raw event: size ");
    out_unsigned(out, header.size, 0);
    out_string(out, " bytes\n");
    put_rows(out, record, header.size);
    out_char(out, '\n');

    bool has_ids = dump->all_have_ids || header.type == PERF_RECORD_SAMPLE;
    if (!has_ids)
        out_string(out, "-1 -1 ");
    if (has_ids && dump->sample_types & PERF_SAMPLE_CPU) {
        out_signed(out, cpu, 0);
        out_char(out, ' ');
    }
    if (has_ids && dump->sample_types & PERF_SAMPLE_TIME) {
        out_unsigned(out, time, 0);
        out_char(out, ' ');
    }
    dump_put_hex(out, offset);
    put_size(out, header.size);
}

void dump_sample(struct record_dump *dump, struct pipeline_worker *worker,
                 const struct sample *sample)
{
    record_stats_add_sample(&dump->workers[worker->index].stats, sample);
    if (!sample_filter_passes(dump->filter, sample, worker, dump->pipeline->system->locations))
        return;
    put_start(dump, worker, sample->record, sample->cpu, sample->time);
    dump_put_sample(worker->out, sample, worker->resolver, recording_of(dump)->origin.arch);
}

void dump_other(struct record_dump *dump, struct pipeline_worker *worker,
                const struct sideband *record)
{
    record_stats_add_other(&dump->workers[worker->index].stats, record);
    if (!record_passes(dump->filter, worker, record))
        return;
    put_start(dump, worker, record->record, record->event ? record->cpu : 0, record->time);
    dump_put_other(worker->out, record, dump->reader);
}

static void take_sample(void *dump, struct pipeline_worker *worker, const struct sample *sample)
{
    dump_sample(dump, worker, sample);
}

static void take_other(void *dump, struct pipeline_worker *worker, const struct sideband *record)
{
    dump_other(dump, worker, record);
}

struct error *dump_write(struct out *out, struct record_dump *dump)
{
    TRY(pipeline_run(dump->pipeline, &(struct pipeline_sink){.order = ORDER_TIME,
                                                             .as_recorded = true,
                                                             .out = out,
                                                             .context = dump,
                                                             .sample = take_sample,
                                                             .record = take_other}));
    struct record_stats *all = &dump->workers[0].stats;
    for (size_t i = 1; i < MOST_WORKERS; i++)
        record_stats_merge(all, &dump->workers[i].stats, recording_of(dump));
    record_stats_complete(all, dump->reader);
    record_stats_write(out, all, recording_of(dump));
    return NULL;
}

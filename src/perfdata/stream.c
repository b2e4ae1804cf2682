#include "perfdata/stream.h"

#include "base/sort.h"
#include "perfdata/swap.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>
#include <zstd.h>

enum {
    HEADER_SIZE = sizeof(struct perf_event_header),
    WINDOW_SIZE = 256 << 10,
    LEAST_COPIED = 32 << 10, /* so that odd records among plain ones do not make a block each */
    TRACING_DATA_MAX = 256 << 20,
};

void stream_init(struct record_stream *stream, const struct stream_input *input,
                 const struct recording *recording)
{
    *stream =
        (struct record_stream){.input = *input, .recording = recording, .offset = input->start};
    stream->totals.offset = input->start;
    if (input->mapping) {
        stream->stored.at = input->mapping + input->start;
        stream->stored.end = input->mapping + input->end;
        stream->drained = true;
    } else {
        stream->stored.at = stream->stored.end = stream->stored.buffer = xmalloc(WINDOW_SIZE);
    }
}

static void drop_surveys(struct record_stream *stream)
{
    VEC_FOREACH (survey, &stream->surveys)
        stream_free_block(&survey->block);
    stream->surveys.count = stream->surveys_passed = 0;
}

void stream_deinit(struct record_stream *stream)
{
    drop_surveys(stream);
    VEC_FREE(&stream->surveys);
    free(stream->stored.buffer);
    free(stream->expanded.buffer);
    ZSTD_freeDCtx(stream->zstd);
    error_free(stream->failure);
    *stream = (struct record_stream){0};
}

void stream_free_block(struct record_block *block)
{
    VEC_FREE(&block->others);
    VEC_FREE(&block->records);
    VEC_FREE(&block->places);
    VEC_FREE(&block->times.all);
    VEC_FREE(&block->times.turns);
    free(STEAL(block->owned));
}

uint64_t record_file_offset(const struct record_block *block, size_t offset)
{
    size_t before = count_at_most(block->places.items, block->places.count,
                                  sizeof(struct record_place), offset);
    if (!before)
        return block->file_offset + offset;
    const struct record_place *place = &block->places.items[before - 1];
    return place->file_offset + (place->compressed ? 0 : offset - place->at);
}

static size_t window_size(const struct stream_window *window)
{
    return (size_t)(window->end - window->at);
}

/* Moves the unread bytes to the front, and returns how many they are. */
static size_t window_compact(struct stream_window *window)
{
    size_t size = window_size(window);
    if (size)
        memmove(window->buffer, window->at, size);
    window->at = window->buffer;
    window->end = window->buffer + size;
    return size;
}

#define STREAM_ERROR(stream, ...)                                                                  \
    cursor_error(&(struct cursor){.file = (stream)->input.name, .origin = (stream)->offset},       \
                 __VA_ARGS__)

/* Reads until `wanted` bytes are in the window, or there are no more. */
static struct error *fill(struct record_stream *stream, size_t wanted)
{
    struct stream_window *window = &stream->stored;
    while (window_size(window) < wanted && !stream->drained) {
        size_t held = window_compact(window);
        uint64_t offset = stream->offset + held;
        size_t room = MIN(WINDOW_SIZE - held, stream->input.end - offset);
        ssize_t got = stream->input.seekable
                          ? pread(stream->input.fd, window->buffer + held, room, (off_t)offset)
                          : read(stream->input.fd, window->buffer + held, room);
        if (got < 0 && errno != EINTR)
            return error_errno(errno, "cannot read %s", stream->input.name);
        window->end += MAX(got, 0);
        stream->drained = got == 0;
    }
    return NULL;
}

static void advance(struct record_stream *stream, size_t size)
{
    stream->stored.at += size;
    stream->offset += size;
}

static struct perf_event_header header_at(const struct record_stream *stream, const uint8_t *record)
{
    struct perf_event_header header = record_header(record);
    if (!stream->input.swap)
        return header;
    return (struct perf_event_header){.type = bswap_32(header.type),
                                      .misc = bswap_16(header.misc),
                                      .size = bswap_16(header.size)};
}

static struct cursor stored_body(const struct record_stream *stream,
                                 struct perf_event_header header)
{
    struct cursor body = cursor_over(stream->stored.at + HEADER_SIZE, header.size - HEADER_SIZE,
                                     stream->input.name, stream->offset + HEADER_SIZE);
    body.swap = stream->input.swap;
    return body;
}

/* The stored bytes end inside a record. */
static struct error *run_out(struct record_stream *stream)
{
    if (!stream->input.open_ended)
        return STREAM_ERROR(stream, "a record goes on past the end of the data section");
    stream->ended = stream->totals.cut = true;
    return NULL;
}

static struct error *size_error(const struct record_stream *stream, struct perf_event_header header)
{
    return error_hint(STREAM_ERROR(stream, "a record of type %u has the impossible size %u",
                                   header.type, header.size),
                      "`sonde repair` saves the records before the damage");
}

/* Enters the record that the block ends with. */
static void note_record(struct record_stream *stream, struct record_block *block,
                        struct perf_event_header header)
{
    uint32_t type = header.type;
    if (type == PERF_RECORD_SAMPLE) {
        block->sample_count++;
        block->has_kernel_sample |= record_is_kernel_sample(header);
    } else {
        VEC_PUSH(&block->others, (uint32_t)block->size);
        block->rounds += type == RECORD_FINISHED_ROUND || type == RECORD_STAT_ROUND;
        if (UNLIKELY(!record_type_name(type))) {
            stream->totals.unknown_records++;
            stream->totals.unknown_type = type;
        }
    }
    block->size += header.size;
}

/* Notes where the next record is stored. */
static void note_place(struct record_block *block, uint64_t file_offset, bool compressed)
{
    struct record_place last = {.file_offset = block->file_offset};
    if (block->places.count)
        last = VEC_LAST(&block->places);
    if (last.compressed != compressed ||
        last.file_offset + (compressed ? 0 : block->size - last.at) != file_offset)
        VEC_PUSH(&block->places, (struct record_place){.at = block->size,
                                                       .compressed = compressed,
                                                       .file_offset = file_offset});
}

static void copy_record(struct record_stream *stream, struct record_block *block,
                        const uint8_t *record, struct perf_event_header header)
{
    if (!block->owned)
        block->data = block->owned = xmalloc(RECORD_BLOCK_SIZE + RECORD_SIZE_MAX);
    uint8_t *copy = memcpy((uint8_t *)block->owned + block->size, record, header.size);
    if (UNLIKELY(stream->input.swap))
        swap_record(stream->recording, copy, header.size);
    note_record(stream, block, header);
}

/* The survey of the stretch that the stream has come to, or NULL. */
static struct record_survey *current_survey(struct record_stream *stream)
{
    for (; stream->surveys_passed < stream->surveys.count; stream->surveys_passed++)
        if (stream->stored.at < stream->surveys.items[stream->surveys_passed].end)
            return &stream->surveys.items[stream->surveys_passed];
    return NULL;
}

static void walk_plain(struct record_stream *stream, struct record_block *block, size_t limit)
{
    size_t available = window_size(&stream->stored), swept = 0;
    block->data = stream->stored.at;
    while (block->size < limit && available - block->size >= HEADER_SIZE) {
        struct perf_event_header header = record_header(block->data + block->size);
        if (UNLIKELY(!record_is_plain(header, available - block->size)))
            break;
        records_look_ahead(block->data, block->size, available, &swept);
        note_record(stream, block, header);
    }
}

/* The fast path, where a survey's guess is checked. It stops at anything but a plain record. */
static void walk_in_place(struct record_stream *stream, struct record_block *block)
{
    struct record_survey *survey = current_survey(stream);
    if (survey && survey->block.data == stream->stored.at && survey->block.size) {
        *block = survey->block;
        block->file_offset = stream->offset;
        survey->block = (struct record_block){0};
    } else {
        walk_plain(stream, block,
                   survey ? (size_t)(survey->end - stream->stored.at) : RECORD_BLOCK_SIZE);
    }
    if (block->size)
        stream->usual_size = block->size / (block->sample_count + block->others.count);
    advance(stream, block->size);
    stream->totals.offset = stream->offset;
}

static struct error *start_expanding(struct record_stream *stream, struct perf_event_header header)
{
    struct cursor body = stored_body(stream, header);
    uint64_t size = header.type == RECORD_COMPRESSED2 ? cursor_u64(&body) : cursor_left(&body);
    stream->totals.compressed[header.type == RECORD_COMPRESSED2]++;
    const uint8_t *packed = cursor_bytes(&body, size);
    TRY(cursor_check(&body, "a compressed record"));
    if (stream->skip_compressed)
        return NULL;
    if (!stream->zstd) {
        stream->zstd = ZSTD_createDCtx();
        if (!stream->zstd)
            return error_errno(ENOMEM, "cannot expand %s", stream->input.name);
        stream->expanded.buffer = xmalloc(WINDOW_SIZE);
        stream->expanded.at = stream->expanded.end = stream->expanded.buffer;
    }
    stream->packed = packed;
    stream->packed_offset = stream->offset;
    stream->packed_end = packed + size;
    stream->zstd_has_more = true;
    return NULL;
}

/* All compressed records form one zstd stream, and a record may be split between two of them. */
static struct error *expand(struct record_stream *stream)
{
    struct stream_window *window = &stream->expanded;
    ZSTD_outBuffer out = {
        .dst = window->buffer, .size = WINDOW_SIZE, .pos = window_compact(window)};
    ZSTD_inBuffer in = {
        .src = stream->packed, .size = (size_t)(stream->packed_end - stream->packed), .pos = 0};
    size_t result = ZSTD_decompressStream(stream->zstd, &out, &in);
    if (ZSTD_isError(result))
        return STREAM_ERROR(stream, "the compressed record that ends here is damaged: %s",
                            ZSTD_getErrorName(result));
    stream->packed += in.pos;
    window->end = window->buffer + out.pos;
    stream->zstd_has_more = in.pos < in.size || out.pos == out.size;
    return NULL;
}

static struct error *take_expanded(struct record_stream *stream, struct record_block *block)
{
    struct stream_window *window = &stream->expanded;
    while (block->size < RECORD_BLOCK_SIZE) {
        if (window_size(window) >= HEADER_SIZE) {
            struct perf_event_header header = header_at(stream, window->at);
            if (header.size < HEADER_SIZE)
                return size_error(stream, header);
            if (header.size <= window_size(window)) {
                note_place(block, stream->packed_offset, true);
                copy_record(stream, block, window->at, header);
                window->at += header.size;
                continue;
            }
        }
        if (!stream->zstd_has_more)
            break;
        TRY(expand(stream));
    }
    return NULL;
}

/* Passes over the bytes that follow some records, and gives tracing data to `describe`. */
static struct error *take_payload(struct record_stream *stream, struct perf_event_header header,
                                  uint64_t size)
{
    bool wanted = stream->describe && header.type == RECORD_TRACING_DATA;
    if (wanted && size > TRACING_DATA_MAX)
        return STREAM_ERROR(stream, "tracing data of %" PRIu64 " bytes is over the limit of %d MB",
                            size, TRACING_DATA_MAX >> 20);
    AUTO_VEC VEC(uint8_t) payload = {0};
    uint64_t start = stream->offset;
    while (size) {
        TRY(fill(stream, 1));
        size_t piece = MIN(size, window_size(&stream->stored));
        if (!piece)
            return run_out(stream);
        if (wanted)
            memcpy(VEC_EXTEND(&payload, piece), stream->stored.at, piece);
        advance(stream, piece);
        size -= piece;
    }
    return wanted ? stream->describe(
                        stream->context, header,
                        cursor_over(payload.items, payload.count, stream->input.name, start))
                  : NULL;
}

static struct error *take_record(struct record_stream *stream, struct record_block *block,
                                 struct perf_event_header header)
{
    struct cursor body = stored_body(stream, header);
    uint64_t payload = 0;
    if (header.type == RECORD_COMPRESSED || header.type == RECORD_COMPRESSED2) {
        TRY(start_expanding(stream, header));
        advance(stream, header.size);
        return NULL;
    }
    if (header.type == RECORD_AUXTRACE)
        stream->totals.aux_bytes += payload = cursor_u64(&body);
    else if (header.type == RECORD_TRACING_DATA)
        payload = cursor_u32(&body);
    else if (header.type >= RECORD_ATTR && stream->describe)
        TRY(stream->describe(stream->context, header, body));
    note_place(block, stream->offset, false);
    copy_record(stream, block, stream->stored.at, header);
    advance(stream, header.size);
    return payload ? take_payload(stream, header, payload) : NULL;
}

static struct error *take_stored(struct record_stream *stream, struct record_block *block)
{
    TRY(fill(stream, HEADER_SIZE));
    if (!window_size(&stream->stored)) {
        stream->ended = true;
        stream->totals.cut = window_size(&stream->expanded) > 0;
        return NULL;
    }
    if (window_size(&stream->stored) < HEADER_SIZE)
        return run_out(stream);
    struct perf_event_header header = header_at(stream, stream->stored.at);
    if (header.size < HEADER_SIZE)
        return stream->input.unfinished ? run_out(stream) : size_error(stream, header);
    TRY(fill(stream, header.size));
    if (window_size(&stream->stored) < header.size)
        return run_out(stream);
    TRY(take_record(stream, block, header));
    if (!stream->ended)
        stream->totals.offset = stream->offset;
    return NULL;
}

static bool would_wait(const struct record_stream *stream)
{
    struct pollfd input = {.fd = stream->input.fd, .events = POLLIN};
    enum {
        PATIENCE_MS = 20 /* a pipe that is merely slower than we are is not live */
    };
    return !stream->input.seekable && !window_size(&stream->stored) &&
           poll(&input, 1, PATIENCE_MS) == 0;
}

static bool can_walk_in_place(const struct record_stream *stream)
{
    return stream->input.mapping && !stream->input.swap && !stream->zstd;
}

size_t stream_plan(struct record_stream *stream, size_t bytes)
{
    drop_surveys(stream);
    if (!can_walk_in_place(stream) || stream->ended || stream->failure)
        return 0;
    size_t available = window_size(&stream->stored);
    for (size_t at = 0; at < MIN(bytes, available); at += RECORD_BLOCK_SIZE)
        VEC_PUSH(&stream->surveys,
                 (struct record_survey){.start = stream->stored.at + at,
                                        .end = stream->stored.at +
                                               MIN(at + RECORD_BLOCK_SIZE, available),
                                        .data_end = stream->stored.end,
                                        .usual_size = stream->usual_size});
    return stream->surveys.count;
}

static bool has_copied_enough(const struct record_stream *stream, const struct record_block *block)
{
    size_t available = window_size(&stream->stored);
    return block->size >= LEAST_COPIED && can_walk_in_place(stream) && available >= HEADER_SIZE &&
           record_is_plain(record_header(stream->stored.at), available);
}

static struct error *fill_block(struct record_stream *stream, struct record_block *block)
{
    if (can_walk_in_place(stream)) {
        walk_in_place(stream, block);
        if (block->size)
            return NULL;
    }
    while (!stream->ended) {
        TRY(take_expanded(stream, block));
        if (block->size >= RECORD_BLOCK_SIZE)
            break;
        stream->waited = block->rounds && would_wait(stream);
        if (stream->waited)
            break;
        TRY(take_stored(stream, block));
        if (has_copied_enough(stream, block))
            break;
    }
    return NULL;
}

struct error *stream_next(struct record_stream *stream, struct record_block *block, bool *end)
{
    block->file_offset = stream->offset;
    if (!stream->failure && !stream->ended)
        stream->failure = fill_block(stream, block);
    block->file = stream->input.name;
    *end = !block->size;
    if (block->size)
        return NULL;
    stream->ended = true;
    return STEAL(stream->failure);
}

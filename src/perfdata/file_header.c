#include "perfdata/file_header.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    OLD_HEADER_SIZE = offsetof(struct file_header, features),
    EVENT_TYPE_SIZE = 72,
    PREAMBLE_HEADER_SIZE = 16,
};

struct header_reader {
    struct stream_input *input;
    struct file_layout *layout;
    struct header_parser *header_parser;
    uint64_t budget; /* sections do not overlap, so together they are no larger than the file */
};

/* A section's bytes, which a scope guard frees. */
struct section {
    uint8_t *bytes;
    struct cursor cursor;
};

#define ERROR_AT(input, offset, ...)                                                               \
    cursor_error(&(struct cursor){.file = (input)->name, .origin = (offset)}, __VA_ARGS__)

static bool is_first_version(uint64_t magic)
{
    return memcmp(&magic, "PERFFILE", sizeof magic) == 0;
}

static bool is_file_magic(uint64_t magic)
{
    return magic == FILE_MAGIC || magic == bswap_64(FILE_MAGIC) || is_first_version(magic);
}

struct error *file_header_identify(const void *start, size_t size, struct stream_input *input,
                                   struct file_layout *layout)
{
    if (!size)
        return error_new("%s is empty", input->name);
    struct cursor cursor = cursor_over(start, size, input->name, 0);
    uint64_t magic = cursor_u64(&cursor), header_size = cursor_u64(&cursor);
    if (!is_file_magic(magic))
        return ERROR_AT(input, 0, "not a perf.data file: it does not start with PERFILE2");
    TRY(cursor_check(&cursor, "the file's header"));
    input->swap = is_first_version(magic) ? header_size > UINT32_MAX : magic != FILE_MAGIC;
    layout->swapped = input->swap;
    layout->header.size = input->swap ? bswap_64(header_size) : header_size;
    layout->pipe = layout->header.size == PIPE_HEADER_SIZE;
    if (!layout->pipe && layout->header.size != OLD_HEADER_SIZE &&
        layout->header.size < sizeof(struct file_header))
        return ERROR_AT(input, 8, "the header has the impossible size %" PRIu64,
                        layout->header.size);
    return NULL;
}

static bool is_inside(const struct file_layout *layout, struct file_section place)
{
    return place.offset <= layout->file_size && place.size <= layout->file_size - place.offset;
}

static struct error *read_section(struct header_reader *reader, struct file_section place,
                                  const char *what, struct section *section)
{
    const struct stream_input *input = reader->input;
    section->cursor = cursor_over(NULL, 0, input->name, place.offset);
    if (!place.size)
        return NULL;
    if (!is_inside(reader->layout, place))
        return ERROR_AT(input, place.offset,
                        "%s, of %" PRIu64 " bytes, cannot be read: the file ends at 0x%" PRIx64,
                        what, place.size, reader->layout->file_size);
    if (place.size > reader->budget)
        return ERROR_AT(input, place.offset, "%s overlaps other sections", what);
    reader->budget -= place.size;
    section->bytes = xmalloc(place.size);
    for (uint64_t done = 0; done < place.size;) {
        ssize_t got = pread(input->fd, section->bytes + done, place.size - done,
                            (off_t)(place.offset + done));
        if (got <= 0)
            return error_errno(got ? errno : EIO, "cannot read %s", input->name);
        done += (uint64_t)got;
    }
    section->cursor = cursor_over(section->bytes, place.size, input->name, place.offset);
    section->cursor.swap = input->swap;
    return NULL;
}

static struct file_section next_place(struct cursor *cursor)
{
    uint64_t offset = cursor_u64(cursor);
    return (struct file_section){offset, cursor_u64(cursor)};
}

static bool has_feature(const struct file_header *header, unsigned id)
{
    return header->features[id / 64] >> id % 64 & 1;
}

static struct error *read_header(struct header_reader *reader)
{
    struct file_header *header = &reader->layout->header;
    AUTO_FREE struct section section = {0};
    TRY(read_section(reader, (struct file_section){0, MIN(header->size, sizeof *header)},
                     "the header", &section));
    struct cursor *cursor = &section.cursor;
    cursor_bytes(cursor, PIPE_HEADER_SIZE);
    header->attr_size = cursor_u64(cursor);
    header->attrs = next_place(cursor);
    header->data = next_place(cursor);
    header->event_types = next_place(cursor);
    for (size_t i = 0; i < COUNT_OF(header->features); i++)
        header->features[i] = cursor_u64(cursor);
    /* The bitmap is an array of longs, so a 32-bit big-endian machine has the halves exchanged. */
    if (cursor->swap && !has_feature(header, FEATURE_HOSTNAME) &&
        has_feature(header, FEATURE_HOSTNAME + 32))
        for (size_t i = 0; i < COUNT_OF(header->features); i++)
            header->features[i] = header->features[i] << 32 | header->features[i] >> 32;
    return NULL;
}

static struct error *read_events(struct header_reader *reader)
{
    const struct file_header *header = &reader->layout->header;
    if (header->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct file_section))
        return ERROR_AT(reader->input, offsetof(struct file_header, attr_size),
                        "the events' attributes have the impossible size %" PRIu64,
                        header->attr_size);
    AUTO_FREE struct section table = {0};
    TRY(read_section(reader, header->attrs, "the table of events", &table));
    while (cursor_left(&table.cursor) >= header->attr_size) {
        struct cursor attr =
            cursor_take(&table.cursor, header->attr_size - sizeof(struct file_section));
        AUTO_FREE struct section ids = {0};
        TRY(read_section(reader, next_place(&table.cursor), "an event's list of ids", &ids));
        TRY(header_parser_add_event(reader->header_parser, attr, ids.cursor));
    }
    AUTO_FREE struct section names = {0};
    if (is_inside(reader->layout, header->event_types))
        TRY(read_section(reader, header->event_types, "the table of event names", &names));
    while (cursor_left(&names.cursor) >= EVENT_TYPE_SIZE)
        header_parser_add_event_type(reader->header_parser,
                                     cursor_take(&names.cursor, EVENT_TYPE_SIZE));
    return NULL;
}

/* Our files have a copy of the features between the table of events and the records. */
static struct error *read_preamble(struct header_reader *reader, bool *found)
{
    const struct file_header *header = &reader->layout->header;
    struct file_section place = {header->attrs.offset + header->attrs.size, PREAMBLE_HEADER_SIZE};
    if (place.offset + place.size > header->data.offset || !is_inside(reader->layout, place))
        return NULL;
    uint64_t start[2];
    *found = pread(reader->input->fd, start, sizeof start, (off_t)place.offset) == sizeof start &&
             start[0] == PREAMBLE_MAGIC;
    if (!*found)
        return NULL;
    AUTO_FREE struct section list = {0};
    TRY(read_section(reader, (struct file_section){place.offset + place.size, start[1]},
                     "the description of the recording", &list));
    while (cursor_left(&list.cursor)) {
        uint64_t id = cursor_u64(&list.cursor), size = cursor_u64(&list.cursor);
        struct cursor data = cursor_take(&list.cursor, size);
        cursor_bytes(&list.cursor, -size % 8);
        TRY(cursor_check(&list.cursor, "the description of the recording"));
        TRY(header_parser_add_feature(reader->header_parser, id, data));
    }
    return NULL;
}

static struct error *read_features(struct header_reader *reader)
{
    struct file_layout *layout = reader->layout;
    struct file_section entry = {reader->input->end, sizeof entry};
    for (unsigned id = 0; id < FEATURE_LIMIT; id++) {
        if (!has_feature(&layout->header, id))
            continue;
        AUTO_FREE struct section listed = {0};
        AUTO_FREE struct section data = {0};
        struct file_section place = entry;
        if (is_inside(layout, entry)) {
            TRY(read_section(reader, entry, "the table of features", &listed));
            place = next_place(&listed.cursor);
        }
        entry.offset += entry.size;
        if (!is_inside(layout, place)) {
            layout->features_cut = true;
        } else if (header_parser_wants_feature(id)) {
            TRY(read_section(reader, place, "a feature", &data));
            TRY(header_parser_add_feature(reader->header_parser, id, data.cursor));
        }
    }
    return NULL;
}

struct error *file_header_read(struct stream_input *input, struct file_layout *layout,
                               struct header_parser *header_parser)
{
    const struct file_header *header = &layout->header;
    struct header_reader reader = {.input = input,
                                   .layout = layout,
                                   .header_parser = header_parser,
                                   .budget = layout->file_size};
    TRY(read_header(&reader));
    TRY(read_events(&reader));
    bool ours = false;
    TRY(read_preamble(&reader, &ours));
    if (header->data.offset < OLD_HEADER_SIZE || header->data.offset > layout->file_size)
        return ERROR_AT(input, offsetof(struct file_header, data),
                        "the records start at 0x%" PRIx64
                        ", outside a file that ends at 0x%" PRIx64,
                        header->data.offset, layout->file_size);

    input->unfinished = ours ? !header->features[0] : !header->data.size;
    input->open_ended = input->unfinished || !is_inside(layout, header->data);
    input->start = header->data.offset;
    input->end = input->open_ended ? layout->file_size : input->start + header->data.size;
    layout->features_cut = input->open_ended;
    return input->open_ended ? NULL : read_features(&reader);
}

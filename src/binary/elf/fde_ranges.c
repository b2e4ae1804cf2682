#include "binary/elf/fde_ranges.h"

#include <dwarf.h>

enum {
    TABLE_ROW = 8,
    MOST_EMPTY_ROWS = 64 /* in a row; only a damaged table has more */
};

/* The origin of `in` is its address. */
static uint64_t read_encoded(const struct elf_file *file, struct cursor *in, uint8_t encoding)
{
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? cursor_offset(in) : 0;
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return base + elf_file_word(file, in);
    case DW_EH_PE_uleb128:
        return base + cursor_uleb128(in);
    case DW_EH_PE_sleb128:
        return base + (uint64_t)cursor_sleb128(in);
    case DW_EH_PE_udata2:
        return base + cursor_u16(in);
    case DW_EH_PE_sdata2:
        return base + (uint64_t)(int16_t)cursor_u16(in);
    case DW_EH_PE_udata4:
        return base + cursor_u32(in);
    case DW_EH_PE_sdata4:
        return base + (uint64_t)(int32_t)cursor_u32(in);
    default:
        return base + cursor_u64(in);
    }
}

/* How the frame descriptions that use the common entry at `in` encode addresses. */
static uint8_t encoding_of(const struct elf_file *file, struct cursor in)
{
    cursor_u64(&in); /* length, id */
    uint8_t version = cursor_u8(&in);
    const char *augmentation = cursor_string(&in);
    cursor_uleb128(&in); /* code alignment */
    cursor_sleb128(&in); /* data alignment */
    (void)(version == 1 ? cursor_u8(&in) : cursor_uleb128(&in));
    for (const char *letter = augmentation; *letter; letter++) {
        if (*letter == 'R')
            return cursor_u8(&in);
        if (*letter == 'z')
            cursor_uleb128(&in);
        else if (*letter == 'L')
            cursor_u8(&in);
        else if (*letter == 'P')
            read_encoded(file, &in, cursor_u8(&in));
    }
    return DW_EH_PE_absptr;
}

struct frame_header {
    uint64_t address, frames_address;
    struct cursor table; /* pairs of signed words, from `address`: a function, its description */
};

static bool read_header(const struct elf_file *file, struct frame_header *header)
{
    const struct elf_segment *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
    if (!segment)
        return false;
    struct cursor in = elf_file_bytes_at(file, segment->address);
    in.origin = segment->address;
    *header = (struct frame_header){.address = segment->address};
    uint8_t version = cursor_u8(&in), encoding = cursor_u8(&in);
    uint8_t count_encoding = cursor_u8(&in), table_encoding = cursor_u8(&in);
    header->frames_address = read_encoded(file, &in, encoding);
    if (version == 1 && count_encoding == DW_EH_PE_udata4 &&
        table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
        uint64_t size = cursor_u32(&in) * (uint64_t)TABLE_ROW;
        if (size <= cursor_left(&in))
            header->table = cursor_take(&in, size);
    }
    return true;
}

static struct cursor find_frames(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".eh_frame");
    struct cursor frames = elf_file_contents(file, section);
    frames.origin = section ? section->address : 0;
    struct frame_header header;
    if (section || !read_header(file, &header))
        return frames;
    frames = elf_file_bytes_at(file, header.frames_address);
    frames.origin = header.frames_address;
    return frames;
}

/* Reads the entry at `frames`, whose length has been read. False unless it describes some code. */
static bool read_range(const struct elf_file *file, struct cursor *frames, uint32_t length,
                       struct fde_common *last, struct keyed *range)
{
    struct cursor entry = cursor_take(frames, length), common = *frames;
    const uint8_t *here = entry.at;
    uint32_t back = cursor_u32(&entry);
    if (!back || back > here - frames->start)
        return false;
    common.at = here - back;
    if (common.at != last->entry)
        *last = (struct fde_common){common.at, encoding_of(file, common)};
    range->key = read_encoded(file, &entry, last->encoding);
    range->value = range->key + read_encoded(file, &entry, last->encoding & 0x0f);
    return !entry.overrun && range->key < range->value;
}

void fde_ranges_read(const struct elf_file *file, fde_range_vec *ranges)
{
    if (file->type == ET_REL)
        return;
    struct cursor frames = find_frames(file);
    struct fde_common last = {0};
    struct keyed range;
    for (uint32_t length; (length = cursor_u32(&frames));)
        if (read_range(file, &frames, length, &last, &range))
            VEC_PUSH(ranges, range);
    sort_keyed(ranges->items, ranges->count);
}

void fde_index_init(struct fde_index *index, const struct elf_file *file)
{
    *index = (struct fde_index){.file = file};
    struct frame_header header;
    if (file->type != ET_REL && file->is_64 && read_header(file, &header) &&
        cursor_left(&header.table)) {
        index->table = header.table;
        index->table_base = header.address;
        index->frames = find_frames(file);
    } else {
        fde_ranges_read(file, &index->ranges);
    }
}

void fde_index_deinit(struct fde_index *index)
{
    VEC_FREE(&index->ranges);
}

static uint64_t table_cell(const struct fde_index *index, size_t row, size_t column)
{
    struct cursor cell = index->table;
    cell.at += row * TABLE_ROW + column * sizeof(int32_t);
    return index->table_base + (uint64_t)(int32_t)cursor_u32(&cell);
}

static bool range_of_row(struct fde_index *index, size_t row, struct keyed *range)
{
    struct cursor frames = index->frames;
    cursor_bytes(&frames, table_cell(index, row, 1) - frames.origin);
    uint32_t length = cursor_u32(&frames);
    return length && read_range(index->file, &frames, length, &index->last, range);
}

struct fde_neighbours fde_index_find(struct fde_index *index, uint64_t address)
{
    struct fde_neighbours found = {.next = UINT64_MAX};
    size_t rows = cursor_left(&index->table) / TABLE_ROW, low = 0;
    if (!rows) {
        const fde_range_vec *ranges = &index->ranges;
        size_t count = count_at_most(ranges->items, ranges->count, sizeof(struct keyed), address);
        if (count)
            found.before = ranges->items[count - 1];
        if (count < ranges->count)
            found.next = ranges->items[count].key;
        return found;
    }
    for (size_t high = rows; low < high;) {
        size_t middle = (low + high) / 2;
        if (table_cell(index, middle, 0) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    struct keyed range;
    for (size_t row = low; row-- && low - row <= MOST_EMPTY_ROWS && !found.before.value;)
        if (range_of_row(index, row, &range) && range.key <= address)
            found.before = range;
    for (size_t row = low; row < MIN(rows, low + MOST_EMPTY_ROWS) &&
                           address >= found.before.value && found.next == UINT64_MAX;
         row++)
        if (range_of_row(index, row, &range) && range.key > address)
            found.next = range.key;
    return found;
}

#include "binary/elf/fde_ranges.h"

#include <dwarf.h>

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

static struct cursor find_frames(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".eh_frame");
    struct cursor frames = elf_file_contents(file, section);
    frames.origin = section ? section->address : 0;
    const struct elf_segment *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
    if (section || !segment)
        return frames;
    struct cursor header = elf_file_bytes_at(file, segment->address);
    header.origin = segment->address;
    cursor_u8(&header);
    uint8_t encoding = cursor_u8(&header);
    cursor_u16(&header);
    uint64_t address = read_encoded(file, &header, encoding);
    frames = elf_file_bytes_at(file, address);
    frames.origin = address;
    return frames;
}

void fde_ranges_read(const struct elf_file *file, fde_range_vec *ranges)
{
    if (file->type == ET_REL)
        return;
    struct cursor frames = find_frames(file);
    const uint8_t *known = NULL;
    uint8_t encoding = 0;
    for (uint32_t length; (length = cursor_u32(&frames));) {
        struct cursor entry = cursor_take(&frames, length), common = frames;
        const uint8_t *here = entry.at;
        uint32_t back = cursor_u32(&entry);
        if (!back || back > here - frames.start)
            continue;
        common.at = here - back;
        if (common.at != known) {
            known = common.at;
            encoding = encoding_of(file, common);
        }
        uint64_t start = read_encoded(file, &entry, encoding);
        uint64_t end = start + read_encoded(file, &entry, encoding & 0x0f);
        if (!entry.overrun && start < end)
            VEC_PUSH(ranges, (struct keyed){start, end});
    }
    sort_keyed(ranges->items, ranges->count);
}

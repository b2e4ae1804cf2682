#include "binary/dwarf/dwarf_value.h"

#include <dwarf.h>

static struct cursor from(struct cursor section, uint64_t offset)
{
    cursor_bytes(&section, offset);
    return section;
}

static uint64_t table_item(struct cursor section, uint64_t base, uint64_t index, unsigned size)
{
    struct cursor in = from(section, base);
    cursor_array(&in, index, size);
    uint64_t item = dwarf_read_sized(&in, size);
    return in.overrun ? UINT64_MAX : item;
}

static const char *string_at(struct cursor section, uint64_t offset)
{
    struct cursor in = from(section, offset);
    const char *text = cursor_string(&in);
    return in.overrun ? NULL : text;
}

const char *dwarf_string(const struct dwarf_unit *unit, struct dwarf_value value)
{
    const struct dwarf_file *file = unit->file;
    switch (value.form) {
    case DW_FORM_string:
        return (const char *)(uintptr_t)value.number;
    case DW_FORM_strp:
        return string_at(file->str, value.number);
    case DW_FORM_line_strp:
        return string_at(file->line_str, value.number);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return file->dwz ? string_at(file->dwz->str, value.number) : NULL;
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        return string_at(file->str, table_item(file->str_offsets, unit->str_offsets_base,
                                               value.number, unit->offset_size));
    default:
        return NULL;
    }
}

static uint64_t indexed_address(const struct dwarf_unit *unit, uint64_t index)
{
    const struct dwarf_unit *holder = unit->file->skeleton ? unit->file->skeleton : unit;
    return table_item(holder->file->addr, unit->addr_base, index, unit->address_size);
}

static bool is_index(uint32_t form)
{
    return form == DW_FORM_addrx || (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4) ||
           form == DW_FORM_GNU_addr_index;
}

static uint64_t address_of(const struct dwarf_unit *unit, struct dwarf_value value)
{
    return is_index(value.form) ? indexed_address(unit, value.number) : value.number;
}

struct range_sink {
    address_range_vec *ranges;
    const struct dwarf_unit *unit;
    uint32_t owner;
};

static void add_range(const struct range_sink *sink, uint64_t start, uint64_t end)
{
    if (start < end && start >= sink->unit->file->lowest_code)
        VEC_PUSH(sink->ranges,
                 (struct address_range){.start = start, .end = end, .owner = sink->owner});
}

static void add_old_list(const struct range_sink *sink, struct cursor in, uint64_t base)
{
    unsigned size = sink->unit->address_size;
    uint64_t largest = size == 8 ? UINT64_MAX : UINT32_MAX;
    for (;;) {
        uint64_t start = dwarf_read_sized(&in, size), end = dwarf_read_sized(&in, size);
        if (in.overrun || (!start && !end))
            return;
        if (start == largest)
            base = end;
        else
            add_range(sink, base + start, base + end);
    }
}

static void add_list(const struct range_sink *sink, struct cursor in, uint64_t base)
{
    const struct dwarf_unit *unit = sink->unit;
    for (uint8_t kind; (kind = cursor_u8(&in)) && kind <= DW_RLE_start_length;) {
        uint64_t start;
        if (kind <= DW_RLE_startx_length)
            start = indexed_address(unit, dwarf_uleb(&in));
        else if (kind == DW_RLE_offset_pair)
            start = base + dwarf_uleb(&in);
        else
            start = dwarf_read_sized(&in, unit->address_size);
        if (kind == DW_RLE_base_addressx || kind == DW_RLE_base_address)
            base = start;
        else if (kind == DW_RLE_startx_endx)
            add_range(sink, start, indexed_address(unit, dwarf_uleb(&in)));
        else if (kind == DW_RLE_start_end)
            add_range(sink, start, dwarf_read_sized(&in, unit->address_size));
        else
            add_range(sink, start, (kind == DW_RLE_offset_pair ? base : start) + dwarf_uleb(&in));
    }
}

void dwarf_ranges_add(address_range_vec *ranges, const struct dwarf_unit *unit,
                      const struct dwarf_entry *entry, uint32_t owner)
{
    struct range_sink sink = {.ranges = ranges, .unit = unit, .owner = owner};
    struct dwarf_value list = entry->at[AT_RANGES], high = entry->at[AT_HIGH_PC];
    if (!list.form) {
        uint64_t start = address_of(unit, entry->at[AT_LOW_PC]);
        bool absolute = high.form == DW_FORM_addr || is_index(high.form);
        if (high.form && entry->at[AT_LOW_PC].form)
            add_range(&sink, start, absolute ? address_of(unit, high) : start + high.number);
        return;
    }
    const struct dwarf_unit *holder = unit->file->skeleton ? unit->file->skeleton : unit;
    uint64_t base = address_of(holder, holder->root.at[AT_LOW_PC]), offset = list.number;
    if (unit->version < 5) {
        offset += holder != unit ? holder->root.at[AT_GNU_RANGES_BASE].number : 0;
        add_old_list(&sink, from(holder->file->ranges, offset), base);
        return;
    }
    if (list.form == DW_FORM_rnglistx)
        offset = unit->rnglists_base +
                 table_item(unit->file->rnglists, unit->rnglists_base, offset, unit->offset_size);
    add_list(&sink, from(unit->file->rnglists, offset), base);
}

bool dwarf_follow(const struct dwarf_unit **unit, struct dwarf_value reference, uint64_t *offset)
{
    struct dwarf_file *file = (*unit)->file;
    *offset = reference.number;
    switch (reference.form) {
    case DW_FORM_ref1:
    case DW_FORM_ref2:
    case DW_FORM_ref4:
    case DW_FORM_ref8:
    case DW_FORM_ref_udata:
        *offset += (*unit)->offset;
        return true;
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
        file = file->dwz;
        break;
    case DW_FORM_ref_addr:
        break;
    default:
        return false;
    }
    const u64_vec *starts = file ? dwarf_file_unit_offsets(file) : &(u64_vec){0};
    size_t count = count_at_most(starts->items, starts->count, sizeof(uint64_t), *offset);
    *unit = count ? dwarf_file_unit(file, starts->items[count - 1]) : NULL;
    return *unit;
}

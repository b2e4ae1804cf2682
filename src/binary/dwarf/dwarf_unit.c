#include "binary/dwarf/dwarf_unit.h"

#include "base/parallel.h"

#include <dwarf.h>

uint64_t dwarf_lowest_code(const struct elf_file *elf)
{
    uint64_t lowest = UINT64_MAX;
    VEC_FOREACH (section, &elf->sections)
        if (section->flags & SHF_EXECINSTR)
            lowest = MIN(lowest, section->address);
    return lowest;
}

struct wanted_section {
    const char *name;
    struct cursor *contents;
    const struct elf_file *elf;
    const struct elf_section *section;
};

static void load_section(void *context, size_t index, unsigned worker)
{
    struct wanted_section *wanted = (struct wanted_section *)context + index;
    *wanted->contents = elf_file_contents(wanted->elf, wanted->section);
    wanted->contents->origin = 0;
}

void dwarf_file_init(struct dwarf_file *file, const struct elf_file *elf, const char *suffix)
{
    enum {
        WORTH_THREADS = 256 << 10 /* compressed bytes */
    };
    *file = (struct dwarf_file){.lowest_code = dwarf_lowest_code(elf)};
    struct wanted_section sections[] = {
        {"info", &file->info},         {"line", &file->line},
        {"str", &file->str},           {"abbrev", &file->abbrev},
        {"rnglists", &file->rnglists}, {"ranges", &file->ranges},
        {"line_str", &file->line_str}, {"str_offsets", &file->str_offsets},
        {"addr", &file->addr},
    };
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        AUTO_FREE char *name = xasprintf(".debug_%s%s", sections[i].name, suffix);
        sections[i].elf = elf;
        sections[i].section = elf_file_section(elf, name);
    }
    const struct elf_section *info = sections[0].section;
    bool slow = info && (info->flags & SHF_COMPRESSED) && info->size > WORTH_THREADS;
    parallel_for(slow ? MIN(parallel_workers(), 3) : 1, COUNT_OF(sections), load_section, sections);
}

void dwarf_file_deinit(struct dwarf_file *file)
{
    MAP_FOREACH (slot, &file->units) {
        dwarf_unit_deinit(map_slot_pointer(slot));
        free(map_slot_pointer(slot));
    }
    map_deinit(&file->units);
    VEC_FREE(&file->unit_offsets);
}

uint64_t dwarf_read_sized(struct cursor *in, unsigned size)
{
    switch (size) {
    case 1:
        return cursor_u8(in);
    case 2:
        return cursor_u16(in);
    case 3: {
        uint64_t first = cursor_u8(in), rest = cursor_u16(in);
        return in->swap == (BYTE_ORDER == BIG_ENDIAN) ? first | rest << 8 : first << 16 | rest;
    }
    case 4:
        return cursor_u32(in);
    case 8:
        return cursor_u64(in);
    default:
        cursor_bytes(in, size);
        return 0;
    }
}

struct cursor dwarf_take_block(struct cursor *in, uint8_t *offset_size)
{
    uint64_t length = cursor_u32(in);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return cursor_take(in, length == UINT32_MAX ? cursor_u64(in) : length);
}

int dwarf_form_size(const struct dwarf_unit *unit, uint32_t form)
{
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sig8:
    case DW_FORM_ref_sup8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_addr:
        return unit ? unit->address_size : -1;
    case DW_FORM_ref_addr:
        return dwarf_form_size(unit,
                               unit && unit->version == 2 ? DW_FORM_addr : DW_FORM_sec_offset);
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return unit ? unit->offset_size : -1;
    default:
        return -1;
    }
}

struct dwarf_value dwarf_read_value(const struct dwarf_unit *unit, struct cursor *in, uint32_t form)
{
    if (form == DW_FORM_indirect)
        form = (uint32_t)dwarf_uleb(in);
    int size = dwarf_form_size(unit, form);
    if (size >= 0)
        return (struct dwarf_value){dwarf_read_sized(in, (unsigned)size), form};
    switch (form) {
    case DW_FORM_string:
        return (struct dwarf_value){(uintptr_t)cursor_string(in), form};
    case DW_FORM_sdata:
        return (struct dwarf_value){(uint64_t)cursor_sleb128(in), form};
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        return (struct dwarf_value){dwarf_uleb(in), form};
    case DW_FORM_exprloc:
    case DW_FORM_block:
        cursor_bytes(in, dwarf_uleb(in));
        break;
    case DW_FORM_block1:
        cursor_bytes(in, cursor_u8(in));
        break;
    case DW_FORM_block2:
        cursor_bytes(in, cursor_u16(in));
        break;
    case DW_FORM_block4:
        cursor_bytes(in, cursor_u32(in));
        break;
    default: /* its size is unknown, so nothing after it can be read */
        cursor_bytes(in, UINT64_MAX);
    }
    return (struct dwarf_value){0};
}

static enum dwarf_attribute attribute_of(uint64_t name)
{
    static const uint8_t standard[] = {
        [DW_AT_name] = AT_NAME,
        [DW_AT_linkage_name] = AT_LINKAGE_NAME,
        [DW_AT_abstract_origin] = AT_ORIGIN,
        [DW_AT_specification] = AT_ORIGIN,
        [DW_AT_low_pc] = AT_LOW_PC,
        [DW_AT_high_pc] = AT_HIGH_PC,
        [DW_AT_ranges] = AT_RANGES,
        [DW_AT_call_file] = AT_CALL_FILE,
        [DW_AT_call_line] = AT_CALL_LINE,
        [DW_AT_decl_line] = AT_DECL_LINE,
        [DW_AT_decl_column] = AT_DECL_COLUMN,
        [DW_AT_sibling] = AT_SIBLING,
        [DW_AT_language] = AT_LANGUAGE,
        [DW_AT_stmt_list] = AT_STMT_LIST,
        [DW_AT_comp_dir] = AT_COMP_DIR,
        [DW_AT_dwo_name] = AT_DWO_NAME,
        [DW_AT_addr_base] = AT_ADDR_BASE,
        [DW_AT_str_offsets_base] = AT_STR_OFFSETS_BASE,
        [DW_AT_rnglists_base] = AT_RNGLISTS_BASE,
    };
    switch (name) {
    case DW_AT_MIPS_linkage_name:
        return AT_LINKAGE_NAME;
    case DW_AT_GNU_dwo_name:
        return AT_DWO_NAME;
    case DW_AT_GNU_dwo_id:
        return AT_DWO_ID;
    case DW_AT_GNU_addr_base:
        return AT_ADDR_BASE;
    case DW_AT_GNU_ranges_base:
        return AT_GNU_RANGES_BASE;
    default:
        return name < COUNT_OF(standard) ? standard[name] : AT_IGNORED;
    }
}

/* Reads the table, or only as far as `last` if that is not 0. */
static void read_abbrevs(struct dwarf_unit *unit, uint64_t offset, uint64_t last)
{
    enum {
        MOST_FIELDS = 1024
    };
    struct cursor in = unit->file->abbrev;
    cursor_bytes(&in, offset);
    for (uint64_t code; (code = dwarf_uleb(&in));) {
        struct dwarf_abbrev abbrev = {.code = code, .first_field = (uint32_t)unit->fields.count};
        abbrev.tag = (uint16_t)dwarf_uleb(&in);
        abbrev.has_children = cursor_u8(&in);
        for (;;) {
            uint64_t name = dwarf_uleb(&in);
            struct dwarf_field field = {
                .constant = 0, .form = (uint16_t)dwarf_uleb(&in), .attribute = attribute_of(name)};
            if (!name && !field.form)
                break;
            if (field.form == DW_FORM_implicit_const)
                field.constant = cursor_sleb128(&in);
            if (++abbrev.field_count > MOST_FIELDS)
                return;
            int size = dwarf_form_size(unit, field.form);
            abbrev.fixed_size = size < 0 || abbrev.fixed_size < 0 ? -1 : abbrev.fixed_size + size;
            VEC_PUSH(&unit->fields, field);
        }
        VEC_PUSH(&unit->abbrevs, abbrev);
        if (code == last)
            return;
    }
}

const struct dwarf_abbrev *dwarf_find_abbrev(const struct dwarf_unit *unit, uint64_t code)
{
    if (LIKELY(code - 1 < unit->abbrevs.count && unit->abbrevs.items[code - 1].code == code))
        return &unit->abbrevs.items[code - 1];
    VEC_FOREACH (abbrev, &unit->abbrevs)
        if (abbrev->code == code)
            return abbrev;
    return NULL;
}

void dwarf_read_entry(const struct dwarf_unit *unit, struct cursor *in,
                      const struct dwarf_abbrev *abbrev, struct dwarf_entry *entry)
{
    *entry = (struct dwarf_entry){0};
    for (uint32_t i = 0; i < abbrev->field_count; i++) {
        const struct dwarf_field *field = &unit->fields.items[abbrev->first_field + i];
        entry->at[field->attribute] = dwarf_read_value(unit, in, field->form);
        if (field->form == DW_FORM_implicit_const)
            entry->at[field->attribute].number = (uint64_t)field->constant;
    }
}

void dwarf_skip_entry(const struct dwarf_unit *unit, struct cursor *in,
                      const struct dwarf_abbrev *abbrev)
{
    if (abbrev->fixed_size >= 0)
        cursor_bytes(in, (uint64_t)abbrev->fixed_size);
    else
        for (uint32_t i = 0; i < abbrev->field_count; i++)
            dwarf_read_value(unit, in, unit->fields.items[abbrev->first_field + i].form);
}

static uint64_t read_header(struct dwarf_unit *unit, struct cursor *in)
{
    unit->version = cursor_u16(in);
    if (unit->version < 5) {
        uint64_t abbrevs_at = dwarf_read_sized(in, unit->offset_size);
        unit->address_size = cursor_u8(in);
        return abbrevs_at;
    }
    uint8_t type = cursor_u8(in);
    unit->address_size = cursor_u8(in);
    uint64_t abbrevs_at = dwarf_read_sized(in, unit->offset_size);
    if (type == DW_UT_skeleton || type == DW_UT_split_compile)
        unit->dwo_id = cursor_u64(in);
    else if (type == DW_UT_type || type == DW_UT_split_type)
        cursor_bytes(in, 8U + unit->offset_size);
    return abbrevs_at;
}

static void take_bases(struct dwarf_unit *unit)
{
    const struct dwarf_value *at = unit->root.at;
    const struct dwarf_unit *skeleton = unit->file->skeleton;
    if (at[AT_DWO_ID].form)
        unit->dwo_id = at[AT_DWO_ID].number;
    unit->addr_base = skeleton ? skeleton->addr_base : at[AT_ADDR_BASE].number;
    unit->str_offsets_base = at[AT_STR_OFFSETS_BASE].number;
    unit->rnglists_base = at[AT_RNGLISTS_BASE].number;
    if (skeleton && unit->version >= 5) { /* just past the sections' headers */
        unit->str_offsets_base = unit->offset_size == 8 ? 16 : 8;
        unit->rnglists_base = unit->str_offsets_base + 4;
    }
}

bool dwarf_unit_init(struct dwarf_unit *unit, struct dwarf_file *file, uint64_t offset,
                     bool root_only)
{
    *unit = (struct dwarf_unit){.file = file, .offset = offset};
    struct cursor section = file->info;
    cursor_bytes(&section, offset);
    struct cursor in = dwarf_take_block(&section, &unit->offset_size);
    uint64_t abbrevs_at = read_header(unit, &in);
    if (in.overrun || unit->version < 2 || unit->version > 5 ||
        (unit->address_size != 4 && unit->address_size != 8))
        return false;
    unit->entries = in;
    uint64_t code = dwarf_uleb(&in);
    read_abbrevs(unit, abbrevs_at, root_only ? code : 0);
    const struct dwarf_abbrev *abbrev = dwarf_find_abbrev(unit, code);
    if (!abbrev)
        return false;
    dwarf_read_entry(unit, &in, abbrev, &unit->root);
    take_bases(unit);
    return !in.overrun;
}

void dwarf_unit_deinit(struct dwarf_unit *unit)
{
    VEC_FREE(&unit->abbrevs);
    VEC_FREE(&unit->fields);
}

const u64_vec *dwarf_file_unit_offsets(struct dwarf_file *file)
{
    LOCK_SCOPE(&file->lock);
    if (file->unit_offsets.count)
        return &file->unit_offsets;
    for (struct cursor in = file->info; cursor_left(&in);) {
        VEC_PUSH(&file->unit_offsets, cursor_offset(&in));
        uint8_t offset_size;
        dwarf_take_block(&in, &offset_size);
    }
    return &file->unit_offsets;
}

const struct dwarf_unit *dwarf_file_unit(struct dwarf_file *file, uint64_t offset)
{
    LOCK_SCOPE(&file->lock);
    struct dwarf_unit *unit = map_get_pointer(&file->units, offset);
    if (!unit) {
        unit = NEW(struct dwarf_unit);
        if (!dwarf_unit_init(unit, file, offset, false))
            unit->file = NULL;
        map_set_pointer(&file->units, offset, unit);
    }
    return unit->file ? unit : NULL;
}

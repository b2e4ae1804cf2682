#include "binary/dwarf/source_lines.h"

#include "base/parallel.h"
#include "binary/cache/cache.h"
#include "binary/dwarf/dwarf_names.h"
#include "binary/dwarf/dwarf_split.h"
#include "binary/dwarf/line_table.h"

#include <dwarf.h>

#define NO_SCOPE UINT32_MAX

static const char damaged[] =
    "its debug information is damaged (rebuild it, or reinstall its debug package)";
static const char lacks_split[] =
    "a part of its debug information is missing (put its .dwo files or its .dwp file beside it)";
static const char lacks_dwz[] = "a part of its debug information is missing (install the file "
                                "that dwz made, or pass --debuginfod)";

/* A function, or one inlined call. */
struct scope {
    struct dwarf_value origin;
    const char *name; /* looked up when first needed */
    uint32_t caller;  /* NO_SCOPE for a function */
    uint32_t call_file, call_line;
};

/* What has been worked out for a unit. */
struct unit_lines {
    pthread_mutex_t lock;
    const struct dwarf_unit *unit;
    bool has_table, has_scopes;
    struct line_table table;
    struct split_unit split;
    struct dwarf_names names;
    VEC(struct scope) scopes;
    address_range_vec ranges; /* owners are scopes */
};

struct unit_index {
    struct once made;
    address_range_vec ranges; /* owners are positions in `offsets` */
    u64_vec offsets;
};

struct source_lines {
    const struct elf_file *debug, *dwz;
    struct split_search split_search;
    /* .debug_aranges is quick to read. The roots of the units that it omits, which with clang is
     * all of them, are read at the first address that it lacks. */
    struct unit_index listed, unlisted;
    struct once opened;
    struct dwarf_file file, dwz_file;
    pthread_mutex_t lock; /* for `units` */
    struct map units;
    _Atomic(const char *) fault;
};

struct source_lines *source_lines_create(const struct elf_file *debug, const struct elf_file *dwz,
                                         const char *path, const struct file_search *search)
{
    struct source_lines *lines = NEW(struct source_lines);
    *lines = (struct source_lines){
        .debug = debug,
        .dwz = dwz,
        .split_search = {.search = *search, .program = path, .id = &debug->build_id}};
    return lines;
}

void source_lines_destroy(struct source_lines *lines)
{
    if (!lines)
        return;
    MAP_FOREACH (slot, &lines->units) {
        struct unit_lines *known = map_slot_pointer(slot);
        line_table_deinit(&known->table);
        split_unit_deinit(&known->split);
        dwarf_names_deinit(&known->names);
        VEC_FREE(&known->scopes);
        VEC_FREE(&known->ranges);
        free(known);
    }
    map_deinit(&lines->units);
    dwarf_file_deinit(&lines->file);
    dwarf_file_deinit(&lines->dwz_file);
    VEC_FREE(&lines->listed.ranges);
    VEC_FREE(&lines->listed.offsets);
    VEC_FREE(&lines->unlisted.ranges);
    VEC_FREE(&lines->unlisted.offsets);
    elf_file_close(lines->split_search.package);
    free(lines);
}

static struct dwarf_file *open_sections(struct source_lines *lines)
{
    ONCE (&lines->opened) {
        dwarf_file_init(&lines->file, lines->debug, "");
        if (lines->dwz) {
            dwarf_file_init(&lines->dwz_file, lines->dwz, "");
            lines->file.dwz = &lines->dwz_file;
        } else if (elf_file_section(lines->debug, ".gnu_debugaltlink") ||
                   elf_file_section(lines->debug, ".debug_sup")) {
            lines->fault = lacks_dwz;
        }
        if (!cursor_left(&lines->file.info))
            lines->fault = damaged;
    }
    return &lines->file;
}

static void index_listed(struct unit_index *index, const struct elf_file *debug)
{
    uint64_t lowest = dwarf_lowest_code(debug);
    struct cursor sets = elf_file_read(debug, ".debug_aranges");
    while (cursor_left(&sets)) {
        const uint8_t *set = sets.at;
        uint8_t offset_size;
        struct cursor in = dwarf_take_block(&sets, &offset_size);
        cursor_u16(&in);
        uint64_t unit = dwarf_read_sized(&in, offset_size);
        size_t size = cursor_u8(&in), before = index->ranges.count;
        if (cursor_u8(&in) || (size != 4 && size != 8))
            continue;
        cursor_bytes(&in, -(size_t)(in.at - set) % (2 * size));
        while (cursor_left(&in)) {
            uint64_t start = dwarf_read_sized(&in, (unsigned)size);
            uint64_t end = start + dwarf_read_sized(&in, (unsigned)size);
            if (start >= lowest && start < end)
                VEC_PUSH(&index->ranges,
                         (struct address_range){
                             .start = start, .end = end, .owner = (uint32_t)index->offsets.count});
        }
        if (index->ranges.count > before)
            VEC_PUSH(&index->offsets, unit);
    }
    address_ranges_sort(&index->ranges);
}

static void index_unlisted(struct unit_index *index, struct source_lines *lines)
{
    AUTO(map_deinit) struct map listed = {0};
    VEC_FOREACH (offset, &lines->listed.offsets)
        *map_at(&listed, *offset) = 1;
    struct dwarf_file *file = open_sections(lines);
    const u64_vec *offsets = dwarf_file_unit_offsets(file);
    VEC_FOREACH (offset, offsets) {
        AUTO(dwarf_unit_deinit) struct dwarf_unit unit = {0};
        if (map_get(&listed, *offset))
            continue;
        if (!dwarf_unit_init(&unit, file, *offset, true)) {
            lines->fault = damaged;
            continue;
        }
        dwarf_ranges_add(&index->ranges, &unit, &unit.root, (uint32_t)index->offsets.count);
        VEC_PUSH(&index->offsets, *offset);
    }
    address_ranges_sort(&index->ranges);
}

static struct unit_lines *find_unit(struct source_lines *lines, uint64_t address)
{
    struct unit_index *index = &lines->listed;
    ONCE (&index->made)
        index_listed(index, lines->debug);
    const struct address_range *range = address_ranges_find(&index->ranges, address, false);
    if (!range) {
        index = &lines->unlisted;
        ONCE (&index->made)
            index_unlisted(index, lines);
        range = address_ranges_find(&index->ranges, address, false);
    }
    const struct dwarf_unit *unit =
        range ? dwarf_file_unit(open_sections(lines), index->offsets.items[range->owner]) : NULL;
    if (range && !unit)
        lines->fault = damaged;
    if (!unit)
        return NULL;
    LOCK_SCOPE(&lines->lock);
    struct unit_lines *known = map_get_pointer(&lines->units, unit->offset);
    if (!known) {
        known = NEW(struct unit_lines);
        known->unit = unit;
        map_set_pointer(&lines->units, unit->offset, known);
    }
    return known;
}

/* Returns the scope that the entry's children are in. */
static uint32_t add_scope(struct unit_lines *known, const struct dwarf_entry *entry,
                          uint32_t caller)
{
    size_t before = known->ranges.count;
    dwarf_ranges_add(&known->ranges, known->unit, entry, (uint32_t)known->scopes.count);
    if (known->ranges.count == before && caller == NO_SCOPE)
        return NO_SCOPE; /* abstract, or discarded by the linker */
    VEC_PUSH(&known->scopes, (struct scope){.origin = entry->at[AT_ORIGIN],
                                            .caller = caller,
                                            .call_file = (uint32_t)entry->at[AT_CALL_FILE].number,
                                            .call_line = (uint32_t)entry->at[AT_CALL_LINE].number});
    return (uint32_t)known->scopes.count - 1;
}

/* False if the entries cannot be read to their end. */
static bool read_scopes(struct unit_lines *known)
{
    const struct dwarf_unit *unit = known->unit;
    AUTO_VEC u32_vec outer = {0};
    uint32_t current = NO_SCOPE;
    struct cursor in = unit->entries;
    bool is_whole = true;
    while (cursor_left(&in)) {
        uint64_t code = dwarf_uleb(&in);
        if (!code) {
            current = outer.count ? outer.items[--outer.count] : NO_SCOPE;
            continue;
        }
        const struct dwarf_abbrev *abbrev = dwarf_find_abbrev(unit, code);
        is_whole = abbrev;
        if (!is_whole)
            break;
        uint32_t inner = current;
        bool is_function = abbrev->tag == DW_TAG_subprogram;
        if (is_function || (abbrev->tag == DW_TAG_inlined_subroutine && current != NO_SCOPE)) {
            struct dwarf_entry entry;
            dwarf_read_entry(unit, &in, abbrev, &entry);
            inner = add_scope(known, &entry, is_function ? NO_SCOPE : current);
        } else {
            dwarf_skip_entry(unit, &in, abbrev);
        }
        if (abbrev->has_children) {
            VEC_PUSH(&outer, current);
            current = inner;
        }
    }
    address_ranges_sort(&known->ranges);
    return is_whole && !in.overrun;
}

static bool find_line(struct unit_lines *known, uint64_t address, struct source_frame *frame)
{
    if (!known->has_table)
        line_table_init(&known->table, known->unit);
    known->has_table = true;
    const struct line_row *row = line_table_find(&known->table, address);
    *frame = (struct source_frame){.raw_name = NULL,
                                   .file = row ? line_table_path(&known->table, row->file) : NULL,
                                   .line = row ? row->line : 0};
    return row;
}

size_t source_lines_find(struct source_lines *lines, uint64_t address, struct source_frame *frames,
                         size_t capacity)
{
    struct unit_lines *known = find_unit(lines, address);
    if (!known)
        return 0;
    LOCK_SCOPE(&known->lock);
    bool has_line = find_line(known, address, frames);
    if (!known->has_scopes) {
        known->has_scopes = true;
        split_unit_init(&known->split, known->unit, &lines->split_search);
        if (known->unit->root.at[AT_DWO_NAME].form && !known->split.unit)
            lines->fault = lacks_split;
        known->unit = known->split.unit ? known->split.unit : known->unit;
        if (!read_scopes(known))
            lines->fault = damaged;
    }
    if (known->table.is_damaged)
        lines->fault = damaged;

    const struct address_range *range = address_ranges_find(&known->ranges, address, true);
    size_t count = 1;
    for (struct scope *scope = range ? &known->scopes.items[range->owner] : NULL;
         scope && scope->caller != NO_SCOPE; scope = &known->scopes.items[scope->caller]) {
        if (!scope->name)
            scope->name = dwarf_function_name(&known->names, known->unit, scope->origin);
        /* Without a name, or room, the call is folded into its caller. */
        if (scope->name && *scope->name && count < capacity)
            frames[count++ - 1].raw_name = scope->name;
        frames[count - 1] =
            (struct source_frame){.raw_name = NULL,
                                  .file = line_table_path(&known->table, scope->call_file),
                                  .line = scope->call_line};
    }
    return has_line || count > 1 ? count : 0;
}

const char *source_lines_fault(const struct source_lines *lines)
{
    return lines->fault;
}

void source_lines_visit_split(const struct source_lines *lines,
                              void (*visit)(void *context, const struct build_id *id,
                                            const char *role, const char *origin,
                                            const struct elf_file *file),
                              void *context)
{
    const struct split_search *where = &lines->split_search;
    if (where->package && where->id->size)
        visit(context, where->id, CACHE_SPLIT, where->program, where->package);
    MAP_FOREACH (slot, &lines->units) {
        const struct unit_lines *known = map_slot_pointer(slot);
        if (!known->split.dwo)
            continue;
        struct build_id id = split_unit_id(known->unit);
        visit(context, &id, CACHE_SPLIT, known->split.dwo->path, known->split.dwo);
    }
}

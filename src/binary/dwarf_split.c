#include "binary/dwarf_split.h"

#include "base/text.h"
#include "binary/dwarf_value.h"

#include <dwarf.h>

void split_unit_deinit(struct split_unit *split)
{
    dwarf_file_deinit(&split->file);
    elf_file_close(STEAL(split->dwo));
}

static bool find_unit(struct split_unit *split, const struct dwarf_unit *skeleton)
{
    split->file.skeleton = skeleton;
    split->file.lowest_code = skeleton->file->lowest_code;
    const u64_vec *offsets = dwarf_file_unit_offsets(&split->file);
    VEC_FOREACH (offset, offsets) {
        split->unit = dwarf_file_unit(&split->file, *offset);
        if (split->unit && split->unit->dwo_id == skeleton->dwo_id)
            return true;
    }
    split->unit = NULL;
    split_unit_deinit(split);
    return false;
}

static struct cursor *section_of_column(struct dwarf_file *file, uint32_t kind, uint16_t version)
{
    switch (kind) {
    case DW_SECT_INFO:
        return &file->info;
    case DW_SECT_ABBREV:
        return &file->abbrev;
    case DW_SECT_STR_OFFSETS:
        return &file->str_offsets;
    case DW_SECT_RNGLISTS:
        return version >= 5 ? &file->rnglists : NULL;
    default:
        return NULL;
    }
}

/* The index is a hash table of ids, then a table of offsets and one of sizes, by unit and section. */
static bool try_package(struct split_unit *split, const struct dwarf_unit *skeleton,
                        const struct elf_file *package)
{
    struct cursor in = elf_file_contents(package, elf_file_section(package, ".debug_cu_index"));
    cursor_u32(&in);
    uint64_t columns = cursor_u32(&in), units = cursor_u32(&in), slots = cursor_u32(&in);
    struct cursor ids = cursor_take(&in, slots * 8), rows = cursor_take(&in, slots * 4);
    uint64_t row = 0;
    while (!row && cursor_left(&ids)) {
        uint32_t candidate = cursor_u32(&rows);
        row = cursor_u64(&ids) == skeleton->dwo_id ? candidate : 0;
    }
    if (!row || row > units)
        return false;
    struct cursor kinds = cursor_take(&in, columns * 4), offsets = in, sizes = in;
    cursor_array(&offsets, row - 1, columns * 4);
    cursor_array(&sizes, units + row - 1, columns * 4);

    dwarf_file_init(&split->file, package, ".dwo");
    while (cursor_left(&kinds)) {
        struct cursor *part = section_of_column(&split->file, cursor_u32(&kinds), skeleton->version);
        uint32_t offset = cursor_u32(&offsets), size = cursor_u32(&sizes);
        if (part) {
            *part = cursor_slice(part, offset, size);
            part->origin = 0;
        }
    }
    return find_unit(split, skeleton);
}

static bool try_file(struct split_unit *split, const struct dwarf_unit *skeleton,
                     struct search search, const char *directory, int length, const char *name)
{
    split->dwo = search_try(&search, NULL, "%s%.*s%s%s", search.symfs ? search.symfs : "", length,
                            directory, length ? "/" : "", name);
    if (!split->dwo)
        return false;
    dwarf_file_init(&split->file, split->dwo, ".dwo");
    bool found = find_unit(split, skeleton);
    if (!found && search.verbose)
        notice("not using %s: it is of a different build", name);
    return found;
}

void split_unit_init(struct split_unit *split, const struct dwarf_unit *skeleton,
                     struct split_search *where)
{
    *split = (struct split_unit){0};
    const char *name = dwarf_string(skeleton, skeleton->root.at[AT_DWO_NAME]);
    if (!name)
        return;
    ONCE (&where->package_opened) {
        struct search search = where->search;
        where->package =
            search_try(&search, NULL, "%s%s.dwp", search.symfs ? search.symfs : "", where->program);
    }
    if (where->package && try_package(split, skeleton, where->package))
        return;
    const char *built_in = dwarf_string(skeleton, skeleton->root.at[AT_COMP_DIR]);
    built_in = built_in && *name != '/' ? built_in : "";
    int beside = MAX((int)(path_basename(where->program) - where->program) - 1, 0);
    if (!try_file(split, skeleton, where->search, built_in, (int)strlen(built_in), name) &&
        (*name == '/' || !try_file(split, skeleton, where->search, where->program, beside, name)) &&
        strchr(name, '/'))
        try_file(split, skeleton, where->search, where->program, beside, path_basename(name));
}

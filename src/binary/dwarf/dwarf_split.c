#include "binary/dwarf/dwarf_split.h"

#include "base/text.h"
#include "binary/cache/cache.h"
#include "binary/dwarf/dwarf_value.h"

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

static const char *section_of_column(uint32_t kind, uint16_t version)
{
    switch (kind) {
    case DW_SECT_INFO:
        return ".debug_info.dwo";
    case DW_SECT_ABBREV:
        return ".debug_abbrev.dwo";
    case DW_SECT_LINE:
        return ".debug_line.dwo";
    case DW_SECT_LOCLISTS:
        return version >= 5 ? ".debug_loclists.dwo" : ".debug_loc.dwo";
    case DW_SECT_STR_OFFSETS:
        return ".debug_str_offsets.dwo";
    case DW_SECT_RNGLISTS:
        return version >= 5 ? ".debug_rnglists.dwo" : NULL;
    default:
        return NULL;
    }
}

/* The index is a hash table of ids, then a table of offsets and one of sizes, by unit and section.
 */
void package_parts(const struct elf_file *package, uint64_t dwo_id, uint16_t version,
                   package_part_vec *parts)
{
    struct cursor in = elf_file_read(package, ".debug_cu_index");
    cursor_u32(&in);
    uint64_t columns = cursor_u32(&in), units = cursor_u32(&in), slots = cursor_u32(&in);
    struct cursor ids = cursor_take(&in, slots * 8), rows = cursor_take(&in, slots * 4);
    uint64_t row = 0;
    while (!row && cursor_left(&ids)) {
        uint32_t candidate = cursor_u32(&rows);
        row = cursor_u64(&ids) == dwo_id ? candidate : 0;
    }
    if (!row || row > units)
        return;
    struct cursor kinds = cursor_take(&in, columns * 4), offsets = in, sizes = in;
    cursor_array(&offsets, row - 1, columns * 4);
    cursor_array(&sizes, units + row - 1, columns * 4);

    while (cursor_left(&kinds)) {
        const char *section = section_of_column(cursor_u32(&kinds), version);
        uint32_t offset = cursor_u32(&offsets), size = cursor_u32(&sizes);
        if (!section)
            continue;
        struct cursor whole = elf_file_read(package, section);
        VEC_PUSH(parts, (struct package_part){section, cursor_slice(&whole, offset, size)});
    }
}

static bool try_package(struct split_unit *split, const struct dwarf_unit *skeleton,
                        const struct elf_file *package)
{
    AUTO_VEC package_part_vec parts = {0};
    package_parts(package, skeleton->dwo_id, skeleton->version, &parts);
    if (!parts.count)
        return false;
    struct dwarf_file *file = &split->file;
    dwarf_file_init(file, package, ".dwo");
    const struct {
        const char *section;
        struct cursor *bytes;
    } used[] = {{".debug_info.dwo", &file->info},
                {".debug_abbrev.dwo", &file->abbrev},
                {".debug_str_offsets.dwo", &file->str_offsets},
                {".debug_rnglists.dwo", &file->rnglists}};
    VEC_FOREACH (part, &parts) {
        part->bytes.origin = 0;
        for (size_t i = 0; i < COUNT_OF(used); i++)
            if (text_equals(part->section, used[i].section))
                *used[i].bytes = part->bytes;
    }
    return find_unit(split, skeleton);
}

struct elf_file *package_open(struct file_search *search, const struct build_id *id,
                              const char *program)
{
    AUTO_FREE char *cached = cache_find(id, CACHE_SPLIT);
    return cached
               ? search_try(search, NULL, "%s", cached)
               : search_try(search, NULL, "%s%s.dwp", search->symfs ? search->symfs : "", program);
}

struct build_id split_unit_id(const struct dwarf_unit *unit)
{
    uint64_t id = htobe64(unit->dwo_id);
    return build_id_from(&id, sizeof id);
}

static bool try_file(struct split_unit *split, const struct dwarf_unit *skeleton,
                     struct file_search *search, const char *path)
{
    split->dwo = path ? search_try(search, NULL, "%s", path) : NULL;
    if (!split->dwo)
        return false;
    dwarf_file_init(&split->file, split->dwo, ".dwo");
    bool found = find_unit(split, skeleton);
    if (!found && search->verbose)
        notice("not using %s: it is of a different build", path);
    return found;
}

void split_unit_init(struct split_unit *split, const struct dwarf_unit *skeleton,
                     struct split_search *where)
{
    *split = (struct split_unit){0};
    const char *name = dwarf_string(skeleton, skeleton->root.at[AT_DWO_NAME]);
    if (!name)
        return;
    struct file_search search = where->search;
    const char *symfs = search.symfs ? search.symfs : "";
    ONCE (&where->package_opened)
        where->package = package_open(&search, where->id, where->program);
    if (where->package && try_package(split, skeleton, where->package))
        return;

    const char *built_in = dwarf_string(skeleton, skeleton->root.at[AT_COMP_DIR]);
    int beside = (int)(path_basename(where->program) - where->program);
    struct build_id id = split_unit_id(skeleton);
    char *paths[] = {
        built_in && *name != '/' ? xasprintf("%s%s/%s", symfs, built_in, name)
                                 : xasprintf("%s%s", symfs, name),
        *name != '/' ? xasprintf("%s%.*s%s", symfs, beside, where->program, name) : NULL,
        strchr(name, '/')
            ? xasprintf("%s%.*s%s", symfs, beside, where->program, path_basename(name))
            : NULL,
        cache_find(&id, CACHE_SPLIT),
    };
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        found = found || try_file(split, skeleton, &search, paths[i]);
        free(paths[i]);
    }
}

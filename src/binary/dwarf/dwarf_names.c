/* An entry does not point to its parent, so the path to it is found from the root. Each entry on a
 * path has its children listed once, without reading what is inside them. */
#include "binary/dwarf/dwarf_names.h"

#include "base/text.h"
#include "binary/demangle/demangle.h"
#include "binary/dwarf/dwarf_value.h"

#include <dwarf.h>
#include <inttypes.h>

enum {
    MOST_LINKS = 8,
    DEEPEST_SCOPE = 64,
    LONGEST_SCOPED = 64 << 10
};

struct entry_place {
    const struct dwarf_unit *unit;
    uint64_t offset;
};

struct read_entry {
    const struct dwarf_abbrev *abbrev; /* NULL if there is no entry */
    struct dwarf_entry entry;
    struct cursor rest;
};

void dwarf_names_deinit(struct dwarf_names *names)
{
    MAP_FOREACH (slot, &names->children)
        VEC_FREE((u64_vec *)map_slot_pointer(slot));
    map_deinit(&names->children);
    map_deinit(&names->qualified);
    arena_deinit(&names->arena);
}

static struct cursor cursor_at(struct entry_place place)
{
    struct cursor in = place.unit->entries;
    cursor_bytes(&in, place.offset - cursor_offset(&in));
    return in;
}

static uint64_t key_of(struct entry_place place)
{
    return (uintptr_t)place.unit->file->info.at + place.offset;
}

static bool read_at(struct entry_place place, struct read_entry *read)
{
    read->rest = cursor_at(place);
    read->abbrev = dwarf_find_abbrev(place.unit, dwarf_uleb(&read->rest));
    if (read->abbrev)
        dwarf_read_entry(place.unit, &read->rest, read->abbrev, &read->entry);
    return read->abbrev;
}

/* Passes an entry's attributes, and if it says where its sibling is, its children too. Returns
 * whether those are still to come. */
static bool skip_entry(const struct dwarf_unit *unit, struct cursor *in,
                       const struct dwarf_abbrev *abbrev)
{
    if (!abbrev->has_children) {
        dwarf_skip_entry(unit, in, abbrev);
        return false;
    }
    struct dwarf_entry entry;
    dwarf_read_entry(unit, in, abbrev, &entry);
    struct entry_place sibling = {unit};
    if (!dwarf_follow(&sibling.unit, entry.at[AT_SIBLING], &sibling.offset) ||
        sibling.unit != unit || sibling.offset <= cursor_offset(in))
        return true;
    *in = cursor_at(sibling);
    return false;
}

static const u64_vec *children_of(struct dwarf_names *names, struct entry_place parent)
{
    u64_vec *children = map_get_pointer(&names->children, key_of(parent));
    if (children)
        return children;
    children = ARENA_NEW(&names->arena, u64_vec);
    map_set_pointer(&names->children, key_of(parent), children);
    struct read_entry read;
    size_t depth = read_at(parent, &read) && read.abbrev->has_children;
    for (struct cursor *in = &read.rest; depth && cursor_left(in);) {
        uint64_t offset = cursor_offset(in), code = dwarf_uleb(in);
        const struct dwarf_abbrev *abbrev = code ? dwarf_find_abbrev(parent.unit, code) : NULL;
        if (!abbrev) {
            depth = code ? 0 : depth - 1;
            continue;
        }
        if (depth == 1)
            VEC_PUSH(children, offset);
        depth += skip_entry(parent.unit, in, abbrev);
    }
    return children;
}

/* False for the root, and for an offset at which no entry starts. */
static bool find_parent(struct dwarf_names *names, struct entry_place *place)
{
    struct entry_place parent = {place->unit, cursor_offset(&place->unit->entries)};
    for (size_t depth = 0; depth < DEEPEST_SCOPE; depth++) {
        const u64_vec *children = children_of(names, parent);
        size_t count =
            count_at_most(children->items, children->count, sizeof(uint64_t), place->offset);
        if (!count)
            return false;
        if (children->items[count - 1] == place->offset) {
            *place = parent;
            return true;
        }
        parent.offset = children->items[count - 1];
    }
    return false;
}

struct declaration {
    struct entry_place place;
    const char *name, *mangled;
};

/* An inlined call leads to an abstract function, and that to its declaration in a class. */
static struct declaration find_declaration(struct entry_place place)
{
    struct declaration found = {.place = place};
    struct read_entry read;
    for (int links = 0; links < MOST_LINKS && read_at(place, &read); links++) {
        found.place = place;
        found.mangled = dwarf_string(place.unit, read.entry.at[AT_LINKAGE_NAME]);
        found.name = found.name ? found.name : dwarf_string(place.unit, read.entry.at[AT_NAME]);
        if (found.mangled || !dwarf_follow(&place.unit, read.entry.at[AT_ORIGIN], &place.offset))
            break;
    }
    return found;
}

/* gcc's class for a lambda has no name, and no members of the program's but operator(). */
static const char *name_unnamed_type(struct dwarf_names *names, const struct dwarf_entry *type,
                                     const char *member)
{
    bool is_lambda = text_after(member, "operator()") || text_after(member, "_FUN");
    const char *kind = is_lambda ? "lambda" : "unnamed type";
    if (!type->at[AT_DECL_LINE].form)
        return arena_printf(&names->arena, "{%s}", kind);
    return arena_printf(&names->arena, "{%s at %" PRIu64 ":%" PRIu64 "}", kind,
                        type->at[AT_DECL_LINE].number, type->at[AT_DECL_COLUMN].number);
}

static const char *qualify(struct dwarf_names *names, struct declaration declared)
{
    const char *name = declared.name;
    struct read_entry scope;
    for (int depth = 0; depth < DEEPEST_SCOPE && strlen(name) < LONGEST_SCOPED &&
                        find_parent(names, &declared.place) && read_at(declared.place, &scope);
         depth++) {
        uint16_t tag = scope.abbrev->tag;
        bool is_type =
            tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
        if (!is_type && tag != DW_TAG_namespace && tag != DW_TAG_subprogram &&
            tag != DW_TAG_enumeration_type)
            continue;
        declared = find_declaration(declared.place);
        AUTO_FREE char *whole = declared.mangled && tag == DW_TAG_subprogram
                                    ? demangle(declared.mangled, DEMANGLE_NAME)
                                    : NULL;
        const char *prefix = whole ? whole : declared.name;
        if (!prefix)
            prefix = tag == DW_TAG_namespace ? "(anonymous namespace)"
                                             : name_unnamed_type(names, &scope.entry, name);
        name = arena_printf(&names->arena, "%s::%s", prefix, name);
        if (whole)
            break;
    }
    return name;
}

static bool has_scopes(const struct dwarf_unit *unit)
{
    enum {
        LANG_C_PLUS_PLUS_17 = 0x2a,
        LANG_C_PLUS_PLUS_20
    };
    switch (unit->root.at[AT_LANGUAGE].number) {
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case LANG_C_PLUS_PLUS_17:
    case LANG_C_PLUS_PLUS_20:
    case DW_LANG_ObjC_plus_plus:
    case DW_LANG_Rust:
        return true;
    default:
        return false;
    }
}

const char *dwarf_function_name(struct dwarf_names *names, const struct dwarf_unit *unit,
                                struct dwarf_value reference)
{
    struct entry_place place = {unit};
    if (!dwarf_follow(&place.unit, reference, &place.offset))
        return NULL;
    struct declaration declared = find_declaration(place);
    if (declared.mangled)
        return declared.mangled;
    /* The units that dwz shares have no language. */
    const struct dwarf_unit *home = declared.place.unit;
    if (!declared.name || !*declared.name ||
        !has_scopes(home->root.at[AT_LANGUAGE].form ? home : unit))
        return declared.name;
    const char *name = map_get_pointer(&names->qualified, key_of(declared.place));
    if (!name) {
        name = qualify(names, declared);
        map_set_pointer(&names->qualified, key_of(declared.place), name);
    }
    return name;
}

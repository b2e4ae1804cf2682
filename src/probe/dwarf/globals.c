#include "probe/dwarf/globals.h"

#include "base/map.h"
#include "base/text.h"
#include "probe/dwarf/dies.h"
#include "probe/dwarf/units.h"

struct global_walk {
    void (*visit)(void *context, Dwarf_Die *die);
    void *context;
    struct map imported;
    bool types_nest;
};

static void walk_scope(struct global_walk *walk, Dwarf_Die *scope, int depth)
{
    DIE_FOREACH_CHILD(child, scope)
    {
        int tag = dwarf_tag(&child);
        Dwarf_Die inner = child;
        bool enter =
            tag == DW_TAG_namespace || tag == DW_TAG_module ||
            (walk->types_nest && (tag == DW_TAG_structure_type || tag == DW_TAG_class_type));
        if (tag == DW_TAG_imported_unit)
            enter = die_reference(&child, DW_AT_import, &inner) &&
                    !(*map_at(&walk->imported, (uintptr_t)inner.addr))++;
        else
            walk->visit(walk->context, &child);
        if (enter && depth < DIE_MAX_DEPTH)
            walk_scope(walk, &inner, depth + 1);
    }
}

void globals_visit(Dwarf_Die *unit, void (*visit)(void *context, Dwarf_Die *die), void *context)
{
    struct global_walk walk = {.visit = visit, .context = context, .types_nest = !die_is_c(unit)};
    walk_scope(&walk, unit, 0);
    map_deinit(&walk.imported);
}

struct global_search {
    struct probe_image *image;
    const struct global_query *query;
    Dwarf_Die whole, tail;
};

static void consider(void *context, Dwarf_Die *die)
{
    struct global_search *search = context;
    const struct global_query *query = search->query;
    const char *name = !search->whole.addr && query->accept(die) ? dwarf_diename(die) : NULL;
    if (!name || !text_equals(name, query->base))
        return;
    const char *path = die_qualified_name(die, &search->image->arena);
    if (text_equals(path, query->qualified))
        search->whole = *die;
    else if (!search->tail.addr && text_ends_with(path, query->qualified) &&
             path[strlen(path) - strlen(query->qualified) - 1] == ':')
        search->tail = *die;
}

static bool conclude(const struct global_search *search, Dwarf_Die *found)
{
    if (search->whole.addr || search->tail.addr)
        *found = search->whole.addr ? search->whole : search->tail;
    return search->whole.addr || search->tail.addr;
}

bool global_find_in_any_unit(struct probe_image *image, const struct global_query *query,
                             Dwarf_Die *found)
{
    struct global_search search = {.image = image, .query = query};
    AUTO_VEC die_vec units = {0};
    if (query->base)
        units_with_name(image, &(struct die_name){.text = query->base}, &units);
    for (size_t i = 0; i < units.count && !search.whole.addr; i++)
        globals_visit(&units.items[i], consider, &search);
    return conclude(&search, found);
}

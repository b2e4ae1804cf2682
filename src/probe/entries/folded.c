#include "probe/entries/folded.h"

#include "base/map.h"
#include "base/text.h"
#include "probe/dwarf/dies.h"
#include "probe/dwarf/units.h"
#include "probe/sites/statements.h"
#include "probe/spec/function_name.h"

/* Where the source defines the function of a symbol, or 0 if that is not known. */
static uint64_t definition_of(struct probe_image *image, const struct function_name *name)
{
    struct name_query query = name_query_of(name->raw, false, &image->arena);
    struct die_name wanted = {.text = query.base, .is_function = true};
    AUTO_VEC die_vec units = {0};
    AUTO_VEC function_die_vec functions = {0};
    units_with_name(image, &wanted, &units);
    VEC_FOREACH (unit, &units) {
        unit_functions(unit, &functions);
        VEC_FOREACH (function, &functions) {
            const char *own = function->parent < 0 ? dwarf_diename(&function->die) : NULL;
            if (own && die_name_matches(&wanted, own) &&
                die_language(&function->die) != DW_LANG_Mips_Assembler &&
                die_declared_at(&function->die))
                return die_declared_at(&function->die);
        }
    }
    return 0;
}

/* Aliases are mostly named as malloc and __libc_malloc are. */
static bool looks_like_alias(const char *a, const char *b)
{
    a += strspn(a, "_");
    b += strspn(b, "_");
    const char *shorter = strlen(a) < strlen(b) ? a : b, *longer = shorter == a ? b : a;
    const char *at = strstr(longer, shorter);
    return at && (at == longer || at[-1] == '_') &&
           (!at[strlen(shorter)] || text_equals(at + strlen(shorter), "64"));
}

static bool is_another(struct probe_image *image, struct probe_site *site,
                       const struct function_name *own, const struct function_name *other)
{
    /* A constructor or a destructor has several symbols. */
    if (text_equals(own->name, other->name) &&
        (!own->parameters || !other->parameters || text_equals(own->parameters, other->parameters)))
        return false;
    if (image_dwarf(image) && (symbol_name_is_mangled(other->raw) ||
                               (definition_of(image, other) && definition_of(image, own))))
        return true;
    return !site_frame(site) && image->kind == IMAGE_USER &&
           !looks_like_alias(own->name, other->name);
}

static const char *shared_with(struct probe_image *image, const char *other, size_t more)
{
    return arena_printf(&image->arena, "it shares its code with %s%s, whose calls count too", other,
                        more ? arena_printf(&image->arena, " and %zu more", more) : "");
}

/* A site's function may have a version after it. */
static bool is_function_of(const struct probe_site *site, const char *name)
{
    size_t length = strlen(name);
    return !strncmp(site->function, name, length) &&
           (!site->function[length] || site->function[length] == '@');
}

static void question(struct probe_image *image, struct probe_site *site, const string_vec *symbols)
{
    struct function_name own = {0};
    VEC_FOREACH (symbol, symbols) {
        struct function_name name = function_name_of(*symbol, &image->arena);
        if (!own.name && is_function_of(site, name.name))
            own = name;
    }
    const char *first = NULL;
    size_t others = 0;
    for (size_t i = 0; own.name && i < symbols->count; i++) {
        struct function_name name = function_name_of(symbols->items[i], &image->arena);
        if (first ? text_equals(name.name, own.name) || text_equals(name.name, first)
                  : !is_another(image, site, &own, &name))
            continue;
        others += first != NULL;
        first = first ? first : name.name;
    }
    if (first)
        site->doubt = shared_with(image, first, others);
}

static const void *type_of(Dwarf_Die *die)
{
    Dwarf_Die type;
    return die_reference(die, DW_AT_type, &type) ? type.addr : NULL;
}

/* Sums up the types of a function's result, parameters and variables; 0 if it has none. */
static uint64_t shape_of(Dwarf_Die *scope, int depth)
{
    uint64_t shape = (uintptr_t)type_of(scope);
    DIE_FOREACH_CHILD(child, scope)
    {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_formal_parameter || tag == DW_TAG_variable)
            shape = hash_u64(shape ^ (uintptr_t)type_of(&child));
        else if (tag == DW_TAG_lexical_block && depth < DIE_MAX_DEPTH)
            shape += shape_of(&child, depth + 1);
    }
    return shape;
}

/* gcc leaves such an entry, without code or copies, for a function that it has folded. */
static void find_vanished(struct probe_image *image, Dwarf_Die *unit, struct map *shapes)
{
    if (!die_has_statement_marks(unit) || (!dwarf_hasattr(unit, DW_AT_low_pc)))
        return;
    DIE_FOREACH_CHILD(child, unit)
    {
        static const unsigned signs_of_life[] = {DW_AT_declaration, DW_AT_inline,
                                                 DW_AT_low_pc,      DW_AT_ranges,
                                                 DW_AT_external,    DW_AT_artificial};
        bool vanished = dwarf_tag(&child) == DW_TAG_subprogram && dwarf_hasattr(&child, DW_AT_name);
        for (size_t i = 0; vanished && i < COUNT_OF(signs_of_life); i++)
            vanished = !dwarf_hasattr(&child, signs_of_life[i]);
        if (vanished && shape_of(&child, 0) && !image_symbol_named(image, dwarf_diename(&child)))
            map_set_pointer(shapes, shape_of(&child, 0), dwarf_diename(&child));
    }
}

/* Once the kept function is inlined, no symbol tells of the other. */
static void question_inlined(struct probe_image *image, site_vec *sites)
{
    AUTO(map_deinit) struct map units = {0}, shapes = {0};
    VEC_FOREACH (site, sites) {
        Dwarf_Die origin = site->inlined ? die_origin(&site->scope) : (Dwarf_Die){0}, unit;
        if (!origin.addr || !dwarf_diecu(&origin, &unit, NULL, NULL) ||
            die_number(&origin, DW_AT_inline, 0) != DW_INL_inlined)
            continue;
        if (!(*map_at(&units, (uintptr_t)unit.addr))++)
            find_vanished(image, &unit, &shapes);
        const char *other = shapes.count ? map_get_pointer(&shapes, shape_of(&origin, 0)) : NULL;
        if (other)
            site->doubt = arena_printf(&image->arena,
                                       "the compiler may have folded %s into it, whose calls would "
                                       "count too",
                                       other);
    }
}

/* gold keeps no symbol for a function that it folds, and points its debug information at the other.
 */
static void question_by_dwarf(struct probe_image *image, site_vec *sites)
{
    AUTO_VEC function_die_vec functions = {0};
    AUTO(map_deinit) struct map own = {0}; /* an entry to its site plus 1 */
    for (size_t i = 0; i < sites->count; i++)
        if (!sites->items[i].inlined && site_frame(&sites->items[i]))
            *map_at(&own, sites->items[i].address) = i + 1;
    VEC_FOREACH (unit, &image->units) {
        bool holds = false;
        MAP_FOREACH (slot, &own) {
            holds = holds || dwarf_haspc(unit, slot->key) > 0;
        }
        functions.count = 0;
        if (holds)
            unit_functions(unit, &functions);
        for (int i = 0; i < (int)functions.count; i++) {
            Dwarf_Die *other = &functions.items[i].die;
            uint64_t entry;
            if (functions.items[i].parent >= 0 || !function_entry(image, &functions, i, &entry))
                continue;
            for (size_t k = map_get(&own, entry); k-- && sites->items[k].address == entry;) {
                struct probe_site *site = &sites->items[k];
                if (!site->inlined && site_frame(site) && dwarf_diename(other) &&
                    die_declared_at(other) != die_declared_at(&site->frame))
                    site->doubt = shared_with(image, die_qualified_name(other, &image->arena), 0);
            }
        }
    }
}

static bool is_probed(const site_vec *sites, const char *function)
{
    VEC_FOREACH (site, sites)
        if (is_function_of(site, function))
            return true;
    return false;
}

void folded_functions_mark_doubts(struct probe_image *image, site_vec *sites)
{
    AUTO(map_deinit) struct map lists = {0}; /* an address to its index in `names` plus 1 */
    AUTO_VEC VEC(string_vec) names = {0};
    VEC_FOREACH (site, sites) {
        if (site->inlined || map_get(&lists, site->address))
            continue;
        VEC_ADD(&names);
        *map_at(&lists, site->address) = names.count;
    }
    VEC_FOREACH (symbol, &image->symbols) {
        uint64_t list = symbol->kind == SYMBOL_CODE ? map_get(&lists, symbol->address) : 0;
        /* Only old programs can call an old version, such as cfree, which is free. */
        if (list && (!symbol->old_version || is_probed(sites, symbol->name)))
            VEC_PUSH(&names.items[list - 1], symbol->name);
    }
    VEC_FOREACH (site, sites) {
        uint64_t list = site->inlined ? 0 : map_get(&lists, site->address);
        if (list && names.items[list - 1].count > 1)
            question(image, site, &names.items[list - 1]);
    }
    question_inlined(image, sites);
    if (image->elf && elf_file_section(image->elf, ".note.gnu.gold-version"))
        question_by_dwarf(image, sites);
    VEC_FOREACH (list, &names) {
        VEC_FREE(list);
    }
}

#include "probe/fetch/global_variables.h"

#include "base/text.h"
#include "probe/dwarf/dies.h"
#include "probe/dwarf/globals.h"
#include "probe/dwarf/units.h"
#include "probe/fetch/btf_types.h"
#include "probe/sites/function_code.h"
#include "probe/spec/function_name.h"

#include <ctype.h>

/* Who can see a variable, as seen from the site. Nearer is greater. */
enum variable_reach {
    REACH_OTHER_FILE,
    REACH_EVERYWHERE,
    REACH_SAME_SOURCE, /* ThinLTO describes a file again wherever its code is inlined */
    REACH_SAME_UNIT,
};

struct global_candidate {
    Dwarf_Die die, unit; /* the unit is that of its source */
    const char *path;
    enum variable_reach reach;
    size_t depth; /* 0 if its namespace is not around the site; else more, the deeper it is */
};

struct global_lookup {
    struct probe_image *image;
    const char *name, *base;
    const char *function; /* with its namespaces and classes */
    Dwarf_Die unit;       /* of the function's source; zeroed if unknown */
    struct global_candidate best, rival;
};

static Dwarf_Die source_unit(Dwarf_Die *die)
{
    Dwarf_Die origin = die_origin(die), unit = {0};
    dwarf_diecu(&origin, &unit, NULL, NULL);
    /* dwz moves what several units share into one of no file. */
    if (dwarf_tag(&unit) == DW_TAG_partial_unit)
        dwarf_diecu(die, &unit, NULL, NULL);
    return unit;
}

static const char *unit_text(Dwarf_Die *unit, unsigned attribute)
{
    const char *text = die_string(unit, attribute);
    return text ? text : "";
}

static const char *visible_path(Dwarf_Die *die, struct arena *arena)
{
    static const char unnamed[] = "(anonymous namespace)::";
    const char *whole = die_qualified_name(die, arena);
    char *path = arena_strdup(arena, whole ? whole : "");
    for (char *at; (at = strstr(path, unnamed));)
        memmove(at, at + strlen(unnamed), strlen(at + strlen(unnamed)) + 1);
    return path;
}

static bool is_external(Dwarf_Die *die)
{
    /* Rust's units are not its files, and hide nothing. */
    return dwarf_hasattr_integrate(die, DW_AT_external) || die_language(die) == DW_LANG_Rust;
}

static enum variable_reach reach_of(struct global_lookup *lookup, struct global_candidate *each)
{
    if (is_external(&each->die))
        return REACH_EVERYWHERE;
    if (each->unit.addr == lookup->unit.addr)
        return REACH_SAME_UNIT;
    bool same_source = lookup->unit.addr;
    for (int i = 0; i < 2 && same_source; i++)
        same_source = text_equals(unit_text(&each->unit, i ? DW_AT_comp_dir : DW_AT_name),
                                  unit_text(&lookup->unit, i ? DW_AT_comp_dir : DW_AT_name));
    return same_source ? REACH_SAME_SOURCE : REACH_OTHER_FILE;
}

static int compare_candidates(const struct global_candidate *a, const struct global_candidate *b)
{
    if (!a->reach != !b->reach)
        return a->reach ? 1 : -1;
    return a->depth != b->depth ? COMPARE(a->depth, b->depth) : COMPARE(a->reach, b->reach);
}

static void consider(void *context, Dwarf_Die *die)
{
    struct global_lookup *lookup = context;
    const char *name = dwarf_tag(die) == DW_TAG_variable ? dwarf_diename(die) : NULL;
    if (!name || !text_equals(name, lookup->base))
        return;
    struct global_candidate each = {
        .die = *die, .unit = source_unit(die), .path = visible_path(die, &lookup->image->arena)};
    size_t scopes = strlen(each.path) - strlen(lookup->name);
    if (!text_ends_with(each.path, lookup->name) || (scopes && each.path[scopes - 1] != ':'))
        return;
    each.depth = strncmp(each.path, lookup->function, scopes) == 0 ? scopes + 1 : 0;
    each.reach = reach_of(lookup, &each);

    struct global_candidate *best = &lookup->best;
    int order = best->die.addr ? compare_candidates(&each, best) : 1;
    if (order > 0) {
        *best = each;
        lookup->rival = (struct global_candidate){0};
    } else if (order == 0 &&
               (!text_equals(each.path, best->path) ||
                (each.reach != REACH_EVERYWHERE && each.unit.addr != best->unit.addr))) {
        lookup->rival = each;
    } else if (order == 0 && !die_defines_variable(&best->die)) {
        best->die = die_defines_variable(die) ? *die : best->die;
    }
}

static void look_in_dwarf(struct global_lookup *lookup)
{
    struct global_candidate *best = &lookup->best;
    if (lookup->unit.addr)
        globals_visit(&lookup->unit, consider, lookup);
    /* What the file itself declares in a scope around the site is what its code means. */
    bool is_declared = best->depth && die_language(&best->die) != DW_LANG_Rust;
    if (is_declared && (best->reach == REACH_SAME_UNIT || die_defines_variable(&best->die)))
        return;
    AUTO_VEC die_vec units = {0};
    units_with_name(lookup->image, &(struct die_name){.text = lookup->base}, &units);
    for (size_t i = 0; i < units.count && !(is_declared && die_defines_variable(&best->die)); i++)
        globals_visit(&units.items[i], consider, lookup);
}

struct definition_search {
    const void *declaration;
    bool is_local; /* so another copy of its function may have an automatic one of its own */
    Dwarf_Die found;
};

bool die_has_fixed_address(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    return !dwarf_getlocation(dwarf_attr(die, DW_AT_location, &attribute), &operations, &count) &&
           count == 1 && (operations->atom == DW_OP_addr || operations->atom == DW_OP_addrx);
}

/* Most locals without a location are optimised out, which spares the search. */
static bool may_be_static(const struct probe_image *image, const char *name)
{
    VEC_FOREACH (symbol, &image->symbols) {
        const char *rest = symbol->kind == SYMBOL_DATA ? text_after(symbol->name, name) : NULL;
        if (rest ? *rest == '.' : text_after(symbol->name, "_ZZ") && strstr(symbol->name, name))
            return true;
    }
    return false;
}

static void seek_definition(struct definition_search *search, Dwarf_Die *scope, int depth)
{
    DIE_FOREACH_CHILD(child, scope)
    {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_variable && dwarf_hasattr(&child, DW_AT_abstract_origin) &&
            die_declaration(&child).addr == search->declaration &&
            (search->is_local ? die_has_fixed_address(&child) : die_defines_variable(&child)))
            search->found = child;
        else if (depth < DIE_MAX_DEPTH && (tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
                                           tag == DW_TAG_lexical_block))
            seek_definition(search, &child, depth + 1);
        if (search->found.addr)
            return;
    }
}

void variable_seek_definition(struct probe_image *image, struct probe_variable *variable)
{
    struct definition_search search = {.declaration = die_declaration(&variable->die).addr,
                                       .is_local = variable->role != VARIABLE_GLOBAL};
    if (die_defines_variable(&variable->die) || !die_is_from_gcc(&variable->die) ||
        (search.is_local ? !may_be_static(image, variable->name)
                         : dwarf_hasattr_integrate(&variable->die, DW_AT_external)))
        return;
    AUTO_VEC die_vec units = {0};
    units_with_name(image, &(struct die_name){.text = variable->name}, &units);
    VEC_FOREACH (unit, &units)
        if (!search.found.addr && text_equals(unit_text(unit, DW_AT_name), "<artificial>"))
            seek_definition(&search, unit, 0);
    if (search.found.addr)
        variable->die = search.found;
}

static const char *describe(struct probe_image *image, struct global_candidate *candidate)
{
    return arena_printf(&image->arena, "%s in %s", candidate->path,
                        unit_text(&candidate->unit, DW_AT_name));
}

static bool find_described(struct probe_image *image, struct probe_site *site, const char *name,
                           struct probe_variable *variable)
{
    const char *colon = strrchr(name, ':');
    struct global_lookup lookup = {
        .image = image, .name = name, .base = colon ? colon + 1 : name, .function = ""};
    Dwarf_Die *function = site->scope.addr ? &site->scope : site_frame(site);
    if (function) {
        lookup.unit = source_unit(function);
        lookup.function = visible_path(function, &image->arena);
    }
    look_in_dwarf(&lookup);
    Dwarf_Die die = lookup.best.die;
    /* A file without debug information may have its own, which only the symbols tell. */
    if (!die.addr || (!function && !lookup.rival.die.addr && image_symbol_named(image, name) &&
                      !symbol_table_is_unique(&image->symbols, image_symbol_named(image, name))))
        return false;
    *variable = variable_of_die(&die, true);
    variable_seek_definition(image, variable);
    if (lookup.rival.die.addr)
        variable->doubt = arena_printf(
            &image->arena, "'%s' may be %s or %s, and neither is in scope in %s", name,
            describe(image, &lookup.best), describe(image, &lookup.rival), site->function);
    return true;
}

typedef VEC(const struct symbol_entry *) namesake_vec;

/* Compilers number the statics that would clash: "total.1", "total.lto_priv.0". */
static void list_namesakes(struct probe_image *image, const char *name, bool numbered,
                           namesake_vec *namesakes)
{
    VEC_FOREACH (symbol, &image->symbols) {
        const char *rest = *symbol->name == *name ? text_after(symbol->name, name) : NULL;
        if (!rest || symbol_is_code(symbol) ||
            (*rest && !(numbered && *rest == '.' && isdigit((uint8_t)rest[strlen(rest) - 1]))))
            continue;
        bool is_known = symbol->old_version;
        VEC_FOREACH (other, namesakes)
            is_known |= (*other)->address == symbol->address;
        if (!is_known)
            VEC_PUSH(namesakes, symbol);
    }
}

/* The only one that the function's instructions refer to, or NULL. */
static const struct symbol_entry *used_by_code(struct probe_image *image, struct probe_site *site,
                                               const namesake_vec *namesakes)
{
    if (image->kind != IMAGE_USER || !site->symbol)
        return NULL;
    AUTO(function_code_deinit) struct function_code code;
    function_code_init(&code, image, site);
    const struct symbol_entry *used = NULL;
    VEC_FOREACH (namesake, namesakes) {
        /* Link-time optimisation inlines other files' code, and so their variables. */
        if (strstr((*namesake)->name, ".lto_priv.") || strstr((*namesake)->name, ".llvm."))
            return NULL;
        VEC_FOREACH (instruction, &code.instructions) {
            if (instruction->target_kind != TARGET_DATA || used == *namesake ||
                instruction->target - (*namesake)->address >= MAX((*namesake)->size, 1))
                continue;
            if (used)
                return NULL;
            used = *namesake;
        }
    }
    return used;
}

/* The one that the debug information has in scope under the name that the source gives it. */
static const struct symbol_entry *
meant_by_source(struct probe_image *image, struct probe_site *site, const namesake_vec *namesakes)
{
    const char *name = namesakes->items[0]->name;
    name = symbol_name_is_mangled(name) ? function_name_of(name, &image->arena).name
                                        : arena_copy(&image->arena, name, strcspn(name, "."));
    const char *colon = strrchr(name, ':');
    struct probe_variable variable;
    if (!site_frame(site) || !variable_find(image, site, colon ? colon + 1 : name, &variable) ||
        variable.doubt || !variable.die.addr)
        return NULL;
    struct value_storage place = variable_location(image, site, &variable).pieces->place;
    VEC_FOREACH (namesake, namesakes)
        if (place.operand.in_image && place.operand.offset == (*namesake)->address)
            return *namesake;
    return NULL;
}

static const struct symbol_entry *find_symbol(struct probe_image *image, struct probe_site *site,
                                              const char *name, bool by_source_name,
                                              const char **doubt)
{
    AUTO_VEC namesake_vec namesakes = {0};
    list_namesakes(image, name, by_source_name, &namesakes);
    if (!namesakes.count || (namesakes.count == 1 && text_equals(namesakes.items[0]->name, name)))
        return namesakes.count ? namesakes.items[0] : NULL;
    const struct symbol_entry *symbol =
        by_source_name ? NULL : meant_by_source(image, site, &namesakes);
    symbol = symbol ? symbol : used_by_code(image, site, &namesakes);
    if (!symbol && namesakes.count > 1)
        *doubt = arena_printf(&image->arena,
                              "%s has %zu variables named '%s', and nothing tells which of them %s "
                              "means\nwith debug information, it is the one in scope",
                              image->name, namesakes.count, name, site->function);
    return symbol;
}

const struct symbol_entry *global_symbol_find(struct probe_image *image, struct probe_site *site,
                                              const char *name, const char **doubt)
{
    *doubt = NULL;
    const struct symbol_entry *symbol = find_symbol(image, site, name, false, doubt);
    return symbol || *doubt ? symbol : image_symbol_named(image, name);
}

uint64_t symbol_data_size(const struct probe_image *image, const struct symbol_entry *symbol)
{
    /* kallsyms tells only the distance to the next, which may include padding. That is zeros. */
    return image->elf || symbol->size <= sizeof(uint32_t) ? symbol->size : 0;
}

bool global_variable_find(struct probe_image *image, struct probe_site *site, const char *name,
                          struct probe_variable *variable)
{
    if (find_described(image, site, name, variable))
        return true;
    *variable = (struct probe_variable){.name = name, .role = VARIABLE_GLOBAL};
    variable->symbol = find_symbol(image, site, name, true, &variable->doubt);
    bool is_typed = btf_variable(image, name, &variable->type, &variable->is_per_cpu);
    variable->is_untyped = !is_typed;
    return variable->symbol || variable->doubt || is_typed;
}

#include "probe/sites/instances.h"

#include "arch/instruction.h"
#include "base/map.h"
#include "base/text.h"
#include "probe/dwarf/dies.h"
#include "probe/dwarf/units.h"
#include "probe/sites/fragments.h"
#include "probe/sites/ifunc.h"
#include "probe/sites/source.h"
#include "probe/sites/suggest.h"
#include "probe/spec/function_name.h"
#include "probe/spec/pattern.h"

#include <errno.h>

enum {
    FEW_UNITS = 4,
    BLOCK_BITS = 12,
};

struct instance_match {
    struct probe_site site;
    enum name_rank rank;
    const void *origin; /* shared by all instances of one function; NULL without DWARF */
};

struct finder {
    struct probe_image *image;
    struct name_query query;
    const char *source, *version;
    VEC(struct instance_match) matches;
    struct map entries; /* of functions with their own code, to an index in `matches` plus 1 */
    bool is_narrowed;   /* to the units that name `source` */
    struct map covered; /* the blocks of addresses that those have code in */
    const char *opaque_ifunc;
    bool only_declared; /* DWARF defines the function, and has no code for it */
};

static void finder_deinit(struct finder *finder)
{
    VEC_FREE(&finder->matches);
    map_deinit(&finder->entries);
    map_deinit(&finder->covered);
}

static struct instance_match rank_die(struct finder *finder, Dwarf_Die *die)
{
    struct arena *arena = &finder->image->arena;
    const char *linkage = die_linkage_name(die), *own = dwarf_diename(die);
    struct function_name name = {0};
    enum name_rank rank = RANK_NONE;
    if (linkage && symbol_name_is_mangled(linkage)) {
        name = function_name_of(linkage, arena);
        rank = name_query_rank(&finder->query, &name);
    }
    /* Finding an entry's scopes is slow. A legacy Rust symbol needs them for its type arguments. */
    if (!name.name || (!rank && strchr(own, '<') && text_ends_with(finder->query.name, own))) {
        const char *path = die_qualified_name(die, arena);
        name = (struct function_name){
            .raw = name.raw ? name.raw : path, .name = path, .parameters = name.parameters};
        rank = name_query_rank(&finder->query, &name);
    }
    return (struct instance_match){.site = {.function = name.name, .begins_scope = true},
                                   .rank = rank};
}

static void add_instance(struct finder *finder, const function_die_vec *functions, int index,
                         struct instance_match match)
{
    struct probe_image *image = finder->image;
    struct function_die *function = &functions->items[index];
    struct probe_site *site = &match.site;
    if (!function_entry(image, functions, index, &site->address) ||
        !function_entry(image, functions, function->frame, &site->frame_entry))
        return;
    site->scope = function->die;
    site->frame = functions->items[function->frame].die;
    site->inlined = function->parent >= 0;
    site->fragment = function_is_fragment(image, functions, index);
    if (!site->inlined)
        *map_at(&finder->entries, site->address) = finder->matches.count + 1;
    VEC_PUSH(&finder->matches, match);
}

/* A wildcard may match in every unit, while its file is in few. */
static void narrow_to_source(struct finder *finder, die_vec *units)
{
    AUTO_VEC die_vec fewer = {0};
    units_with_functions_of(finder->image, finder->source, &fewer);
    if (fewer.count >= units->count)
        return;
    finder->is_narrowed = true;
    units->count = 0;
    VEC_FOREACH (unit, &fewer) {
        VEC_PUSH(units, *unit);
        Dwarf_Addr base, start, end;
        for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &start, &end)) > 0;)
            for (; start < end && image_is_code(finder->image, start);
                 start = (start | ((1 << BLOCK_BITS) - 1)) + 1)
                *map_at(&finder->covered, start >> BLOCK_BITS) = 1;
    }
}

static bool may_be_in_source(const struct finder *finder, const struct symbol_entry *symbol)
{
    return !finder->is_narrowed || symbol->kind != SYMBOL_CODE ||
           map_get(&finder->covered, symbol->address >> BLOCK_BITS);
}

static void search_dwarf(struct finder *finder)
{
    struct die_name wanted = {.text = finder->query.base,
                              .is_glob =
                                  finder->query.is_glob && glob_has_wildcard(finder->query.base),
                              .is_function = true};
    AUTO_VEC die_vec units = {0};
    AUTO_VEC function_die_vec functions = {0};
    units_with_name(finder->image, &wanted, &units);
    if (wanted.is_glob && finder->source && units.count > FEW_UNITS)
        narrow_to_source(finder, &units);
    VEC_FOREACH (unit, &units) {
        unit_functions(unit, &functions);
        struct instance_match match = {0};
        for (int i = 0; i < (int)functions.count; i++) {
            Dwarf_Die *die = &functions.items[i].die;
            const char *name = dwarf_diename(die);
            if (!name || !die_name_matches(&wanted, name))
                continue;
            const void *origin = die_origin(die).addr;
            if (origin != match.origin || functions.items[i].parent < 0)
                match = rank_die(finder, die);
            match.origin = origin;
            finder->only_declared |= match.rank != RANK_NONE;
            add_instance(finder, &functions, i, match);
        }
    }
}

/* The instruction after a no-op near a function's start, or 0. Debug information may begin a
 * function after the no-ops that are there to be patched. */
static uint64_t after_patch_space(struct probe_image *image, uint64_t start, uint64_t address)
{
    enum {
        MOST_PATCH_BYTES = 32
    };
    struct cursor code = image_bytes(image, address);
    if (!cursor_left(&code) || address - start >= MOST_PATCH_BYTES)
        return 0;
    struct instruction instruction =
        instruction_decode(image->arch, code.at, cursor_left(&code), address);
    return instruction.kind == INSTRUCTION_NOP ? address + instruction.length : 0;
}

/* The function's own entry, with its debug information if there is any. */
static struct probe_site entry_at(struct probe_image *image, uint64_t address)
{
    for (uint64_t at = address; at && image_dwarf(image);
         at = after_patch_space(image, address, at)) {
        struct probe_site site = site_at(image, at);
        if (site_frame(&site) && site.frame_entry == at)
            return (struct probe_site){
                .address = at, .frame_entry = at, .frame = site.frame, .scope = site.frame};
    }
    return (struct probe_site){.address = address, .frame_entry = address};
}

static void add_address(struct finder *finder, uint64_t address, const char *name,
                        enum name_rank rank, bool fragment)
{
    uint64_t known = 0;
    for (uint64_t at = address; at && !known; at = after_patch_space(finder->image, address, at))
        known = map_get(&finder->entries, at);
    if (known) {
        /* A static C++ function's parameters are only in its symbol. Its copies share the rank. */
        struct instance_match *found = &finder->matches.items[known - 1];
        if (found->rank >= rank)
            return;
        VEC_FOREACH (match, &finder->matches) {
            if (match == found || (found->origin && match->origin == found->origin)) {
                match->rank = MAX(match->rank, rank);
                match->site.function = name;
            }
        }
        return;
    }
    struct probe_site site = entry_at(finder->image, address);
    site.function = name;
    site.begins_scope = true;
    site.fragment = fragment;
    *map_at(&finder->entries, address) = finder->matches.count + 1;
    VEC_PUSH(&finder->matches, (struct instance_match){.site = site, .rank = rank});
}

static void add_symbol(struct finder *finder, const struct symbol_entry *symbol, const char *name,
                       enum name_rank rank, bool fragment)
{
    if (symbol->kind == SYMBOL_CODE) {
        add_address(finder, symbol->address, name, rank, fragment);
        return;
    }
    uint64_t resolver = map_get(&finder->entries, symbol->address);
    if (resolver)
        finder->matches.items[resolver - 1].rank = RANK_NONE;
    AUTO_VEC u64_vec addresses = {0};
    ifunc_implementations(finder->image, symbol, &addresses);
    if (!addresses.count)
        finder->opaque_ifunc = name;
    VEC_FOREACH (address, &addresses) {
        add_address(finder, *address, name, rank, false);
    }
}

static void search_symbols(struct finder *finder)
{
    struct probe_image *image = finder->image;
    VEC_FOREACH (symbol, &image->symbols) {
        if (!symbol_is_code(symbol) || !may_be_in_source(finder, symbol) ||
            !name_query_may_match(&finder->query, symbol->name) ||
            symbol_name_is_cold(symbol->name))
            continue;
        struct function_name name = function_name_of(symbol->name, &image->arena);
        enum name_rank rank = name_query_rank(&finder->query, &name);
        if (!rank ||
            (finder->version
                 ? !symbol->version || !text_equals(symbol->version, finder->version)
                 : symbol->old_version && !image_symbol_named(image, symbol->name)->old_version))
            continue;
        if (finder->version)
            name.name = arena_printf(&image->arena, "%s@%s", name.name, finder->version);
        add_symbol(finder, symbol, name.name, rank, symbol_name_is_fragment(symbol->name));
    }
}

/* NAME@VERSION may come with its @ escaped, or have been read as NAME@SRC. */
static const char *split_version(struct finder *finder, const char *name)
{
    const char *mark = strchr(name, '@');
    if (mark) {
        finder->version = mark + 1 + (mark[1] == '@');
        return arena_copy(&finder->image->arena, name, (size_t)(mark - name));
    }
    VEC_FOREACH (symbol, &finder->image->symbols) {
        if (!finder->source)
            break;
        if (symbol->version && text_equals(symbol->version, finder->source))
            finder->version = STEAL(finder->source);
    }
    return name;
}

static void search(struct finder *finder, const char *text, bool is_glob)
{
    struct probe_image *image = finder->image;
    if (!is_glob)
        text = split_version(finder, text);
    const struct symbol_entry *clone =
        !is_glob && symbol_name_suffix(text) ? image_symbol_named(image, text) : NULL;
    if (clone && symbol_is_code(clone)) {
        add_address(finder, clone->address, text, RANK_WHOLE, false);
        return;
    }
    finder->query = name_query_of(text, is_glob, &image->arena);
    if (!finder->version)
        search_dwarf(finder);
    search_symbols(finder);
}

static bool is_in_source(struct finder *finder, struct probe_site *site)
{
    const char *file = site->scope.addr ? die_file(&site->scope, DW_AT_decl_file) : NULL;
    return file &&
           path_matches(finder->source, source_path(&site->scope, file, &finder->image->arena));
}

/* Keeps the best matches. If only fragments are left of a function, they stand for it. */
static void select_sites(struct finder *finder, site_vec *sites)
{
    enum name_rank best = RANK_TAIL;
    VEC_FOREACH (match, &finder->matches) {
        if (match->rank && finder->source && !is_in_source(finder, &match->site))
            match->rank = RANK_NONE;
        best = MAX(best, match->rank);
    }
    AUTO(map_deinit) struct map whole = {0};
    VEC_FOREACH (match, &finder->matches) {
        if (match->rank < best)
            continue;
        VEC_PUSH(sites, match->site);
        if (!match->site.fragment)
            *map_at(&whole, hash_bytes(match->site.function, strlen(match->site.function))) = 1;
    }
    VEC_FOREACH (site, sites) {
        site->fragment &= map_get(&whole, hash_bytes(site->function, strlen(site->function))) != 0;
    }
    sites_deduplicate(sites);
}

static struct error *explain(struct finder *finder, const struct probe_point *point)
{
    struct probe_image *image = finder->image;
    if (finder->opaque_ifunc)
        return error_new("%s is an IFUNC, and its resolver names no implementation\n"
                         "probe the implementation by its own name; 'sonde probe -F' lists them",
                         finder->opaque_ifunc);
    if (finder->source && !image_dwarf(image))
        return image_lacks_dwarf(image, "FUNCTION@FILE");

    struct error *error =
        error_new("cannot find function '%s%s%s' in %s", point->name, point->source ? "@" : "",
                  point->source ? point->source : "", image->name);
    error->code = ENOENT;
    VEC_FOREACH (match, &finder->matches) {
        const char *file = finder->source && match->site.scope.addr
                               ? die_file(&match->site.scope, DW_AT_decl_file)
                               : NULL;
        if (file)
            return error_hint(error, "%s is defined in %s", match->site.function, file);
    }
    if (finder->only_declared)
        return error_hint(error, "it is defined, but the compiler left no code for it");
    return suggest_functions(image, &finder->query, error);
}

struct error *instances_find(struct probe_image *image, const struct probe_point *point,
                             site_vec *sites)
{
    AUTO(finder_deinit) struct finder finder = {.image = image, .source = point->source};
    /* "operator*" and "f(char*)" are names before they are globs. */
    if (!point->glob || strpbrk(point->name, "<(:.") || strstr(point->name, "operator")) {
        search(&finder, point->name, false);
        select_sites(&finder, sites);
    }
    if (!sites->count && point->glob) {
        finder.matches.count = 0;
        map_clear(&finder.entries);
        search(&finder, point->glob, true);
        select_sites(&finder, sites);
    }
    return sites->count ? NULL : explain(&finder, point);
}

bool point_names_file(struct probe_image *image, const struct probe_point *point)
{
    return !point->source && strpbrk(point->name, "./") && !strstr(point->name, "::") &&
           !image_symbol_named(image, point->name);
}

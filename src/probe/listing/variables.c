#include "probe/listing/listing.h"

#include "probe/dwarf/dies.h"
#include "probe/fetch/fetch.h"
#include "probe/fetch/global_variables.h"
#include "probe/sites/points.h"
#include "probe/spec/function_name.h"

static const char *function_of(struct probe_image *image, const struct probe_site *site)
{
    if (!site->symbol)
        return site->function;
    const char *name = site->symbol->name;
    return symbol_name_is_mangled(name) && !image->options->no_demangle
               ? function_name_of(name, &image->arena).name
               : name;
}

static uint64_t base_of(const struct probe_site *site)
{
    return site->symbol ? site->symbol->address : site->frame_entry;
}

typedef VEC(struct listed_range) listed_range_vec;

static void add_range(listed_range_vec *ranges, const struct probe_site *site, uint64_t start,
                      uint64_t end)
{
    VEC_PUSH(ranges, (struct listed_range){(int64_t)(start - base_of(site)),
                                           (int64_t)(end - base_of(site))});
}

/* None if the variable is nowhere, and an empty one if it is everywhere in an unknown scope. */
static void find_ranges(struct probe_site *site, struct probe_variable variable,
                        listed_range_vec *ranges)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr base, start, end;
    Dwarf_Op *operations;
    size_t count;
    bool listed = variable.die.addr &&
                  attribute_as_location(dwarf_attr(&variable.die, DW_AT_location, &attribute));
    bool everywhere = !variable.die.addr ||
                      (!listed && (dwarf_hasattr_integrate(&variable.die, DW_AT_const_value) ||
                                   dwarf_hasattr_integrate(&variable.die, DW_AT_location)));
    for (ptrdiff_t at = 0; listed && (at = dwarf_getlocations(&attribute, at, &base, &start, &end,
                                                              &operations, &count)) > 0;) {
        everywhere |= end == UINT64_MAX;
        if (!everywhere && start < end)
            add_range(ranges, site, start, end);
    }
    for (ptrdiff_t at = 0; everywhere && site->scope.addr &&
                           (at = dwarf_ranges(&site->scope, at, &base, &start, &end)) > 0;)
        add_range(ranges, site, start, end);
    if (everywhere && !ranges->count)
        VEC_ADD(ranges);
}

static void locate(struct probe_image *image, struct probe_site *site,
                   const struct probe_variable *variable, bool reachable,
                   struct listed_variable *listed)
{
    if (variable->role == VARIABLE_GLOBAL) {
        listed->state = LISTED_GLOBAL;
        return;
    }
    AUTO_VEC listed_range_vec ranges = {0};
    find_ranges(site, *variable, &ranges);
    listed->ranges = arena_copy(&image->arena, ranges.items, ranges.count * sizeof *ranges.items);
    listed->range_count = ranges.count;
    if (!reachable)
        listed->state = ranges.count ? LISTED_ELSEWHERE : LISTED_OPTIMISED_OUT;
}

static void list_result(struct probe_image *image, struct probe_site *site,
                        struct listed_site *listed)
{
    struct ctype type;
    struct fetch_result fetched;
    AUTO_PTR(error_free)
    struct error *missed = fetch_argument(
        image, site, &(struct probe_argument){.kind = ARGUMENT_RETVAL, .base = "$retval"},
        &fetched);
    if (!missed && !site->inlined && site_result_type(image, site, &type))
        listed->variables[listed->variable_count++] =
            (struct listed_variable){.type = ctype_name(type, &image->arena), .name = "$retval"};
}

static struct listed_site list_site(struct probe_image *image, struct probe_site *site,
                                    const struct variables_request *request)
{
    struct listed_site listed = {.function = function_of(image, site),
                                 .offset = site->address - base_of(site)};
    if (!site->by_address)
        site_skip_prologue(image, site);
    AUTO_VEC variable_vec variables = {0};
    if (site->kind == SITE_PLAIN)
        variables_in_scope(image, site, &variables);
    if (request->externs)
        variables_of_unit(site, &variables);
    listed.variables = ARENA_ARRAY(&image->arena, struct listed_variable, variables.count + 1);
    if (site->kind != SITE_PLAIN && name_filter_passes(request->filter, "$retval"))
        list_result(image, site, &listed);
    VEC_FOREACH (variable, &variables) {
        if (!name_filter_passes(request->filter, variable->name))
            continue;
        if (variable->role == VARIABLE_GLOBAL)
            variable_seek_definition(image, variable);
        bool reachable = variable_is_reachable(image, site, variable);
        if (!reachable && !request->ranges)
            continue;
        struct listed_variable *entry = &listed.variables[listed.variable_count++];
        entry->type = ctype_name(variable->type, &image->arena);
        entry->name = variable->name;
        if (request->ranges)
            locate(image, site, variable, reachable, entry);
    }
    return listed;
}

struct error *list_variables(struct probe_image *image, const char *point,
                             const struct variables_request *request, struct listed_point *listed)
{
    struct probe_spec spec;
    TRY(probe_spec_parse(point, &image->arena, &spec));
    if (spec.argument_count)
        return error_usage("--vars takes a probe point without arguments");
    AUTO_VEC site_vec sites = {0};
    TRY(point_sites(image, &spec.point, &sites));
    struct ctype result;
    if (!image_dwarf(image) && (sites.items->address != sites.items->frame_entry ||
                                !site_result_type(image, sites.items, &result)))
        return image_lacks_dwarf(image, "--vars");

    *listed = (struct listed_point){
        .spec = spec.text, .sites = ARENA_ARRAY(&image->arena, struct listed_site, sites.count)};
    VEC_FOREACH (site, &sites) {
        site->kind = spec.point.kind == POINT_RETURN ? SITE_RETURN : site->kind;
        listed->sites[listed->site_count++] = list_site(image, site, request);
    }
    return NULL;
}

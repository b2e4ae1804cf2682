#include "probe/show.h"

#include "base/text.h"
#include "probe/dwarf/dies.h"
#include "probe/fetch/fetch.h"
#include "probe/sites/points.h"
#include "probe/spec/function_name.h"

#include <inttypes.h>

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

/* False if the variable is nowhere. */
static bool write_ranges(struct probe_image *image, struct probe_site *site,
                         struct probe_variable variable, struct out *out)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr base, start, end;
    Dwarf_Op *operations;
    size_t count;
    AUTO(out_deinit) struct out list = {0};
    bool listed = variable.die.addr && dwarf_attr(&variable.die, DW_AT_location, &attribute);
    bool everywhere = !variable.die.addr ||
                      (!listed && (dwarf_hasattr_integrate(&variable.die, DW_AT_const_value) ||
                                   dwarf_hasattr_integrate(&variable.die, DW_AT_location)));
    for (ptrdiff_t at = 0; listed && (at = dwarf_getlocations(&attribute, at, &base, &start, &end,
                                                              &operations, &count)) > 0;) {
        everywhere |= end == UINT64_MAX;
        if (!everywhere && start < end)
            out_printf(&list, "%s%" PRId64 "-%" PRId64, list.length ? "," : "",
                       (int64_t)(start - base_of(site)), (int64_t)(end - base_of(site)));
    }
    for (ptrdiff_t at = 0; everywhere && site->scope.addr &&
                           (at = dwarf_ranges(&site->scope, at, &base, &start, &end)) > 0;)
        out_printf(&list, "%s%" PRId64 "-%" PRId64, list.length ? "," : "",
                   (int64_t)(start - base_of(site)), (int64_t)(end - base_of(site)));
    if (!list.length && !everywhere)
        return false;
    out_string(out, "\t@<");
    out_text(out, function_of(image, site));
    out_printf(out, "+[%s]>", list.length ? out_peek(&list) : "0-0");
    return true;
}

static const char *describe(struct probe_image *image, struct probe_site *site,
                            const struct probe_variable *variable, bool ranges)
{
    bool reachable = variable_is_reachable(image, site, variable);
    if (!reachable && !ranges)
        return NULL;
    AUTO(out_deinit) struct out line = {0};
    out_text(&line, ctype_name(variable->type, &image->arena));
    out_char(&line, '\t');
    out_text(&line, variable->name);
    if (!ranges)
        return arena_strdup(&image->arena, out_peek(&line));
    const char *state = variable->role == VARIABLE_GLOBAL                            ? "EXT"
                        : !write_ranges(image, site, *variable, &line) && !reachable ? "OPT"
                        : reachable                                                  ? "VAL"
                                                                                     : "INV";
    return arena_printf(&image->arena, "[%s]\t%s", state, out_peek(&line));
}

static void show_site(struct probe_image *image, struct probe_site *site,
                      const struct variables_request *request, struct out *out)
{
    out_string(out, "\t@<");
    out_text(out, function_of(image, site));
    out_printf(out, "+%" PRIu64 ">\n", site->address - base_of(site));

    if (!site->by_address)
        site_skip_prologue(image, site);
    AUTO_VEC variable_vec variables = {0};
    AUTO_VEC string_vec lines = {0};
    variables_in_scope(image, site, &variables);
    if (request->externs)
        variables_of_unit(site, &variables);
    VEC_FOREACH (variable, &variables) {
        const char *line = name_filter_passes(request->filter, variable->name)
                               ? describe(image, site, variable, request->ranges)
                               : NULL;
        if (line)
            VEC_PUSH(&lines, line);
    }
    VEC_SORT(&lines, compare_strings);
    VEC_FOREACH (line, &lines) {
        out_printf(out, "\t\t%s\n", *line);
    }
    if (!lines.count)
        out_string(out, "\t\t(No matched variables)\n");
}

struct error *show_variables(struct probe_image *image, const char *point,
                             const struct variables_request *request, struct out *out)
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

    out_string(out, "Available variables at ");
    out_text(out, spec.text);
    out_char(out, '\n');
    VEC_FOREACH (site, &sites) {
        show_site(image, site, request, out);
    }
    return NULL;
}

#include "view/text/probe_text.h"

#include "base/text.h"

#include <inttypes.h>

void probe_write_functions(struct out *out, const string_vec *names)
{
    VEC_FOREACH (name, names) {
        out_text(out, *name);
        out_char(out, '\n');
    }
}

static void write_source(struct out *out, const char *line)
{
    for (const char *tab; (tab = strchr(line, '\t')); line = tab + 1) {
        out_text_bytes(out, line, (size_t)(tab - line));
        out_char(out, '\t');
    }
    out_textf(out, "%s\n", line);
}

void probe_write_lines(struct out *out, const listed_region_vec *regions)
{
    VEC_FOREACH (region, regions) {
        out_textf(out, "<%s%s%s:%" PRIu64 ">\n", region->function ? region->function : "",
                  region->function ? "@" : "", region->path, region->first_line);
        for (size_t i = 0; i < region->line_count; i++) {
            if (region->lines[i].can_be_probed)
                out_printf(out, "%7" PRIu64 "  ", region->first_line + i);
            else
                out_repeat(out, ' ', 9);
            write_source(out, region->lines[i].text);
        }
    }
}

static const char *variable_line(const struct listed_site *site,
                                 const struct listed_variable *variable, bool ranges,
                                 struct arena *arena)
{
    static const char *const states[] = {[LISTED_READABLE] = "VAL",
                                         [LISTED_ELSEWHERE] = "INV",
                                         [LISTED_OPTIMISED_OUT] = "OPT",
                                         [LISTED_GLOBAL] = "EXT"};
    AUTO(out_deinit) struct out line = {0};
    if (ranges)
        out_printf(&line, "[%s]\t", states[variable->state]);
    out_textf(&line, "%s\t%s", variable->type, variable->name);
    if (variable->range_count)
        out_textf(&line, "\t@<%s+[", site->function);
    for (size_t i = 0; i < variable->range_count; i++)
        out_printf(&line, "%" PRId64 "-%" PRId64 "%s", variable->ranges[i].start,
                   variable->ranges[i].end, i + 1 < variable->range_count ? "," : "]>");
    return arena_strdup(arena, out_peek(&line));
}

void probe_write_variables(struct out *out, const struct listed_point *point, bool ranges)
{
    out_textf(out, "Available variables at %s\n", point->spec);
    for (const struct listed_site *site = point->sites; site < point->sites + point->site_count;
         site++) {
        AUTO(arena_deinit) struct arena arena = {0};
        AUTO_VEC string_vec lines = {0};
        for (size_t i = 0; i < site->variable_count; i++)
            VEC_PUSH(&lines, variable_line(site, &site->variables[i], ranges, &arena));
        if (!lines.count)
            VEC_PUSH(&lines, "(No matched variables)");
        VEC_SORT(&lines, compare_strings);
        out_textf(out, "\t@<%s+%" PRIu64 ">\n", site->function, site->offset);
        VEC_FOREACH (line, &lines)
            out_printf(out, "\t\t%s\n", *line);
    }
}

static void write_event(struct out *out, const struct probe_definition *definition, size_t sites)
{
    AUTO_FREE char *name = xasprintf("%s:%s", definition->group, definition->event);
    out_textf(out, "  %-20s (%s)", name, definition->description);
    if (sites > 1)
        out_printf(out, " at %zu sites", sites);
    out_char(out, '\n');
}

void probe_write_list(struct out *out, const definition_vec *definitions)
{
    VEC_FOREACH (definition, definitions)
        write_event(out, definition, 1);
}

void probe_write_cached(struct out *out, const cached_spec_vec *specs)
{
    VEC_FOREACH (spec, specs) {
        if (spec->origin)
            out_textf(out, "%s (%s):\n", spec->origin, build_id_text(&spec->id).text);
        out_textf(out, "%s\n", spec->text);
    }
}

void probe_write_definitions(struct out *out, const definition_vec *definitions, const char *before)
{
    VEC_FOREACH (definition, definitions) {
        AUTO(out_deinit) struct out line = {0};
        definition_write(definition, NULL, &line);
        out_textf(out, "%s%s\n", before, out_peek(&line));
    }
}

void probe_write_removed(struct out *out, const struct probe_run *run)
{
    VEC_FOREACH (name, &run->removed)
        out_textf(out, "%s %sevent: %s\n", run->request->dry_run ? "Would remove" : "Removed",
                  run->request->cache ? "cached " : "", *name);
}

void probe_write_added(struct out *out, const struct probe_run *run)
{
    const definition_vec *definitions = &run->definitions;
    AUTO(out_deinit) struct out lines = {0};
    AUTO(out_deinit) struct out events = {0};
    size_t count = 0;
    VEC_FOREACH (definition, definitions) {
        if (!definition_starts_event(definitions, definition))
            continue;
        size_t sites = 0;
        VEC_FOREACH (other, definitions)
            sites += definitions_share_event(definition, other);
        write_event(&lines, definition, sites);
        out_printf(&events, "%s%s:%s", count++ ? "," : "", definition->group, definition->event);
    }
    out_printf(out, "%s new event%s:\n%s", run->request->dry_run ? "Would add" : "Added",
               count == 1 ? "" : "s", out_peek(&lines));
    if (!run->request->dry_run)
        out_printf(out,
                   "\nYou can now use %s in sonde and in perf, such as:\n\n\tsonde record -e %s -- "
                   "COMMAND\n\n",
                   count == 1 ? "it" : "them", out_peek(&events));
}

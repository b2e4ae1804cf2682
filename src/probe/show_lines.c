#include "probe/show.h"

#include "base/text.h"
#include "probe/sites/regions.h"
#include "probe/sites/source.h"

#include <inttypes.h>

enum {
    TRAILING_LINES = 2 /* after the last that can be probed */
};

static void write_source(struct out *out, const char *line)
{
    for (const char *tab; (tab = strchr(line, '\t')); line = tab + 1) {
        out_text_bytes(out, line, (size_t)(tab - line));
        out_char(out, '\t');
    }
    out_text(out, line);
    out_char(out, '\n');
}

static struct error *without_source(struct error *error, const struct source_region *region,
                                    const u32_vec *lines, uint64_t first, uint64_t last)
{
    AUTO(out_deinit) struct out list = {0};
    VEC_FOREACH (line, lines) {
        if (*line >= first && *line <= last)
            out_printf(&list, " %u", *line - region->function_line);
    }
    return error_hint(error, "the lines that can be probed are:%s", out_peek(&list));
}

static struct error *show_region(struct probe_image *image, struct source_region *region,
                                 const struct line_spec *spec, bool *shown, struct out *out)
{
    AUTO_VEC u32_vec lines = {0};
    region_lines(image, region, &lines);
    if (!lines.count)
        return NULL;
    uint64_t base = region->function_line, first = MAX(base + spec->first, 1);
    uint64_t last = spec->last == UINT64_MAX ? MAX(VEC_LAST(&lines), first) + TRAILING_LINES
                                             : base + spec->last;
    AUTO(probe_source_deinit) struct probe_source text;
    struct error *error = probe_source_init(&text, image, region->path);
    if (error)
        return without_source(error, region, &lines, first, last);
    if (first > text.lines.count)
        return error_new("%s has only %zu lines", region->path, text.lines.count);
    if (VEC_LAST(&lines) > text.lines.count)
        IMAGE_NOTICE(image, "%s is shorter than when it was compiled, so its lines may not match",
                     region->path);

    out_char(out, '<');
    if (region->function) {
        out_text(out, region->function);
        out_char(out, '@');
    }
    out_text(out, region->path);
    out_printf(out, ":%" PRIu64 ">\n", first - base);
    size_t next = 0;
    for (uint64_t line = first; line <= MIN(last, text.lines.count); line++) {
        while (next < lines.count && lines.items[next] < line)
            next++;
        if (next < lines.count && lines.items[next] == line)
            out_printf(out, "%7" PRIu64 "  ", line - base);
        else
            out_repeat(out, ' ', 9);
        write_source(out, text.lines.items[line - 1]);
    }
    *shown = true;
    return NULL;
}

struct error *show_lines(struct probe_image *image, const char *range, struct out *out)
{
    struct line_spec spec;
    TRY(line_spec_parse(range, &image->arena, &spec));
    AUTO(regions_deinit) struct source_regions regions;
    TRY(regions_init(&regions, image, &spec.point));
    struct error *error = NULL;
    bool shown = false;
    VEC_FOREACH (region, &regions.list) {
        error = error_first(error, show_region(image, region, &spec, &shown, out));
    }
    if (!error && !shown)
        return error_new("%s has no line with code in %s", spec.point.name, image->name);
    if (error && shown) {
        IMAGE_NOTICE(image, "%s", error->message);
        error_free(STEAL(error));
    }
    return error;
}

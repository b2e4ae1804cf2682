#include "probe/listing/listing.h"

#include "probe/sites/regions.h"
#include "probe/sites/source.h"

enum {
    TRAILING_LINES = 2 /* after the last that can be probed */
};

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

static struct error *list_region(struct probe_image *image, struct source_region *region,
                                 const struct line_spec *spec, listed_region_vec *listed)
{
    AUTO_VEC u32_vec lines = {0};
    region_lines(image, region, &lines);
    if (!lines.count)
        return NULL;
    uint64_t base = region->function_line, first = MAX(base + spec->first, 1);
    uint64_t last = spec->last == UINT64_MAX ? MAX(VEC_LAST(&lines), first) + TRAILING_LINES
                                             : base + spec->last;
    AUTO(source_text_deinit) struct source_text text;
    struct error *error = probe_source_init(&text, image, region->path);
    if (error)
        return without_source(error, region, &lines, first, last);
    if (first > text.lines.count)
        return error_new("%s has only %zu lines", region->path, text.lines.count);
    if (VEC_LAST(&lines) > text.lines.count)
        IMAGE_NOTICE(image, "%s is shorter than when it was compiled, so its lines may not match",
                     region->path);

    last = MIN(last, text.lines.count);
    size_t count = last >= first ? last - first + 1 : 0;
    struct listed_line *shown = ARENA_ARRAY(&image->arena, struct listed_line, count);
    for (size_t i = 0; i < count; i++)
        shown[i].text = arena_strdup(&image->arena, text.lines.items[first + i - 1]);
    VEC_FOREACH (line, &lines) {
        if (*line >= first && *line <= last)
            shown[*line - first].can_be_probed = true;
    }
    VEC_PUSH(listed, (struct listed_region){.function = region->function,
                                            .path = region->path,
                                            .first_line = first - base,
                                            .lines = shown,
                                            .line_count = count});
    return NULL;
}

struct error *list_lines(struct probe_image *image, const char *range, listed_region_vec *listed)
{
    struct line_spec spec;
    TRY(line_spec_parse(range, &image->arena, &spec));
    AUTO(regions_deinit) struct source_regions regions;
    TRY(regions_init(&regions, image, &spec.point));
    struct error *error = NULL;
    VEC_FOREACH (region, &regions.list) {
        error = error_first(error, list_region(image, region, &spec, listed));
    }
    if (!error && !listed->count)
        return error_new("%s has no line with code in %s", spec.point.name, image->name);
    if (error && listed->count) {
        IMAGE_NOTICE(image, "%s", error->message);
        error_free(STEAL(error));
    }
    return error;
}

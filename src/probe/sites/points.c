#include "probe/sites/points.h"

#include "base/text.h"
#include "binary/kernel/running_kernel.h"
#include "probe/entries/entries.h"
#include "probe/sites/function_code.h"
#include "probe/sites/instances.h"
#include "probe/sites/kprobe_blacklist.h"
#include "probe/sites/regions.h"
#include "probe/sites/source.h"
#include "probe/spec/function_name.h"
#include "probe/spec/pattern.h"

#include <errno.h>
#include <inttypes.h>

enum {
    NEAR_LINES = 3,      /* on each side */
    SURELY_TOO_MANY = 2, /* times the limit on sites; so many copies are not worth studying */
};

static struct error *entry_sites(struct probe_image *image, const struct probe_point *point,
                                 site_vec *sites)
{
    TRY(instances_find(image, point, sites));
    if (point->kind == POINT_RETURN || point->exact || image->options->no_inlines ||
        sites->count > probe_options_limit(image->options) * SURELY_TOO_MANY)
        entries_mark_doubts(image, sites);
    else
        entries_decide(image, sites);
    size_t kept = 0;
    VEC_FOREACH (site, sites) {
        if (!site->fragment && !(site->inlined && image->options->no_inlines))
            sites->items[kept++] = *site;
    }
    sites->count = kept;
    return kept ? NULL
                : error_new("%s is only inlined in %s, and --no-inlines leaves that out",
                            point->name, image->name);
}

struct error *sites_drop_inlined(struct probe_image *image, const char *name, const char *purpose,
                                 site_vec *sites)
{
    size_t kept = 0, all = sites->count;
    VEC_FOREACH (site, sites) {
        if (!site->inlined)
            sites->items[kept++] = *site;
    }
    sites->count = kept;
    if (!kept)
        return error_new("%s is only inlined in %s, and %s needs a function with code of its own\n"
                         "probe a line of it, or its caller; 'sonde probe -L' shows its lines",
                         name, image->name, purpose);
    if (kept < all)
        IMAGE_CAVEAT(image, "%s is also inlined in %zu place%s, which %s cannot see", name,
                     all - kept, all - kept == 1 ? "" : "s", purpose);
    return NULL;
}

static struct error *place_by_address(struct probe_image *image, uint64_t address,
                                      const char *function, struct probe_site *site)
{
    *site = site_at(image, address);
    site->function = function;
    site->by_address = true;
    return function_code_check_boundary(image, site);
}

/* An offset means something in one body of code only, so clones are left out if there is another.
 */
static struct error *offset_sites(struct probe_image *image, const struct probe_point *point,
                                  site_vec *sites)
{
    AUTO_VEC site_vec entries = {0};
    TRY(entry_sites(image, point, &entries));
    const struct symbol_entry *named = image_symbol_named(image, point->name);
    VEC_FOREACH (entry, &entries) {
        const struct symbol_entry *symbol = image_function_at(image, entry->address);
        if (entry->inlined || (named && symbol && symbol_name_suffix(symbol->name) &&
                               symbol->address != named->address))
            continue;
        if (symbol && symbol->size && point->number >= symbol->size)
            return error_new("offset %" PRIu64 " is beyond the end of %s, which has %" PRIu64
                             " bytes",
                             point->number, symbol->name, symbol->size);
        TRY(place_by_address(image, (symbol ? symbol->address : entry->address) + point->number,
                             entry->function, VEC_ADD(sites)));
    }
    return sites->count ? NULL : sites_drop_inlined(image, point->name, "an offset", &entries);
}

static struct error *address_site(struct probe_image *image, uint64_t address, site_vec *sites)
{
    const char *name = arena_printf(&image->arena, "abs_%" PRIx64, address);
    if (image->kind == IMAGE_KERNEL && image->running && image->elf) {
        /* The user saw it in the running kernel, which is moved from where its file has it. */
        const char *anchor = image->arch == ARCH_X86_64 ? "_text" : "_stext";
        const struct symbol_entry *symbol = image_symbol_named(image, anchor);
        uint64_t now = kernel_symbol_address(anchor);
        address -= now && symbol ? now - symbol->address : 0;
    }
    uint64_t mapped;
    if (image->kind == IMAGE_USER && !image_is_code(image, address) &&
        elf_file_offset_to_address(image->elf, address, &mapped))
        address = mapped;
    if (image->elf ? !image_is_code(image, address) : !image_function_at(image, address))
        return error_new("%s has no code at 0x%s", image->name, name + strlen("abs_"));
    return place_by_address(image, address, name, VEC_ADD(sites));
}

static struct error *no_code_at_line(struct probe_image *image, struct source_region *region,
                                     uint64_t line)
{
    struct error *error =
        error_new("line %" PRIu64 " of %s has no code that can be probed%s%s", line, region->path,
                  region->function ? " in " : "", region->function ? region->function : "");
    AUTO_VEC u32_vec lines = {0};
    region_lines(image, region, &lines);
    size_t after = 0;
    while (after < lines.count && lines.items[after] < line)
        after++;
    AUTO(out_deinit) struct out list = {0};
    for (size_t i = after - MIN(after, NEAR_LINES); i < MIN(lines.count, after + NEAR_LINES); i++)
        out_printf(&list, "%s%s:%u", list.length ? ", " : "",
                   region->function ? region->function : path_basename(region->path),
                   lines.items[i] - region->function_line);
    return list.length
               ? error_hint(error,
                            "the nearest lines that have are %s; 'sonde probe -L' shows them all",
                            out_peek(&list))
               : error;
}

static struct error *add_matching_lines(struct probe_image *image, struct source_region *region,
                                        const char *pattern, site_vec *sites)
{
    AUTO(source_text_deinit) struct source_text text;
    TRY(probe_source_init(&text, image, region->path));
    AUTO_VEC u32_vec lines = {0};
    region_lines(image, region, &lines);
    size_t kept = 0;
    VEC_FOREACH (line, &lines) {
        const char *source = *line - 1 < text.lines.count ? text.lines.items[*line - 1] : NULL;
        if (source && lazy_matches(pattern, source, strlen(source)))
            lines.items[kept++] = *line;
    }
    if (kept)
        region_sites(image, region, lines.items, kept, sites);
    return NULL;
}

static struct error *line_sites(struct probe_image *image, const struct probe_point *point,
                                site_vec *sites)
{
    AUTO(regions_deinit) struct source_regions regions;
    TRY(regions_init(&regions, image, point));
    VEC_FOREACH (region, &regions.list) {
        uint32_t line = region->function_line + (uint32_t)point->number;
        if (point->kind == POINT_PATTERN)
            TRY(add_matching_lines(image, region, point->pattern, sites));
        else
            region_sites(image, region, &line, 1, sites);
    }
    size_t kept = 0;
    VEC_FOREACH (site, sites) {
        if (!site->inlined || !image->options->no_inlines)
            sites->items[kept++] = *site;
    }
    if (sites->count && !kept)
        return error_new("that line is only inlined in %s, and --no-inlines leaves that out",
                         image->name);
    sites->count = kept;
    sites_deduplicate(sites);
    if (sites->count)
        return NULL;
    if (point->kind == POINT_PATTERN)
        return error_new(
            "no line of %s that can be probed matches '%s'\n"
            "the pattern must match a whole line, as in '*name*'; 'sonde probe -L' shows the lines",
            point->name, point->pattern);
    return no_code_at_line(image, regions.list.items,
                           regions.list.items->function_line + point->number);
}

static struct error *find_sites(struct probe_image *image, const struct probe_point *point,
                                site_vec *sites)
{
    switch (point->kind) {
    case POINT_OFFSET:
        return offset_sites(image, point, sites);
    case POINT_ADDRESS:
        return address_site(image, point->number, sites);
    case POINT_LINE:
    case POINT_PATTERN:
        if (point->kind == POINT_PATTERN || point->number || point_names_file(image, point))
            return line_sites(image, point, sites);
        return entry_sites(image, point, sites);
    case POINT_NAMED:
        return error_usage("a marker or a cached probe has no variables or lines to show");
    default:
        TRY(entry_sites(image, point, sites));
        return point->kind == POINT_RETURN
                   ? sites_drop_inlined(image, point->name, "%return", sites)
                   : NULL;
    }
}

struct error *point_sites(struct probe_image *image, const struct probe_point *point,
                          site_vec *sites)
{
    TRY(find_sites(image, point, sites));
    AUTO(kprobe_blacklist_deinit) struct kprobe_blacklist text;
    kprobe_blacklist_init(&text, image);
    size_t kept = 0, all = sites->count;
    const char *reason = NULL;
    VEC_FOREACH (site, sites) {
        site->symbol = image_function_at(image, site->address);
        const char *refusal = kprobe_blacklist_refusal(&text, site->address, site->symbol);
        reason = refusal ? refusal : reason;
        if (!refusal)
            sites->items[kept++] = *site;
    }
    sites->count = kept;
    if (!kept)
        return error_new("cannot probe %s: it is %s", point->name, reason);
    if (kept < all)
        IMAGE_CAVEAT(image, "left out %zu of the %zu sites of %s, as %s", all - kept, all,
                     point->name, reason);
    return NULL;
}

#include "probe/sites/regions.h"

#include "base/text.h"
#include "probe/dwarf/dies.h"
#include "probe/sites/instances.h"
#include "probe/sites/source.h"
#include "probe/spec/pattern.h"

#include <errno.h>

static struct source_region *region_for(struct source_regions *regions, const char *path,
                                        unsigned function_line, Dwarf_Die unit)
{
    struct source_region *found = NULL;
    VEC_FOREACH (region, &regions->list) {
        if (region->function_line == function_line && text_equals(region->path, path))
            found = region;
    }
    if (!found) {
        VEC_PUSH(&regions->list,
                 (struct source_region){.path = path, .function_line = function_line});
        found = &VEC_LAST(&regions->list);
    }
    VEC_FOREACH (known, &found->units) {
        if (known->addr == unit.addr)
            return found;
    }
    VEC_PUSH(&found->units, unit);
    return found;
}

void regions_add_site(struct source_regions *regions, struct probe_image *image,
                      struct probe_site *site)
{
    const char *file = site->scope.addr ? die_file(&site->scope, DW_AT_decl_file) : NULL;
    unsigned line = file ? (unsigned)die_number(&site->scope, DW_AT_decl_line, 0) : 0;
    Dwarf_Die unit;
    if (!line || !dwarf_diecu(&site->scope, &unit, NULL, NULL))
        return;
    struct source_region *region =
        region_for(regions, source_path(&site->scope, file, &image->arena), line, unit);
    region->function = region->function ? region->function : site->function;
    *map_at(&region->instances, (uintptr_t)site->scope.addr) = 1;
    *map_at(&region->instances, (uintptr_t)site->frame.addr) = 1;
}

static void add_files(struct source_regions *regions, struct probe_image *image, const char *wanted)
{
    AUTO_VEC die_vec units = {0};
    units_with_file(image, wanted, &units);
    VEC_FOREACH (unit, &units) {
        Dwarf_Die line_unit = die_line_unit(unit);
        Dwarf_Files *files;
        size_t count;
        if (dwarf_getsrcfiles(&line_unit, &files, &count))
            continue;
        for (size_t i = 0; i < count; i++) {
            const char *file = dwarf_filesrc(files, i, NULL, NULL);
            if (!file || !path_matches(path_basename(wanted), file))
                continue;
            const char *path = source_path(unit, file, &image->arena);
            if (path_matches(wanted, path) || path_matches(wanted, file))
                region_for(regions, path, 0, *unit);
        }
    }
}

static struct error *no_such_file(struct probe_image *image, const char *wanted)
{
    struct error *error = error_new("no source file of %s is named '%s'", image->name, wanted);
    error->code = ENOENT;
    AUTO(regions_deinit) struct source_regions namesakes = {0};
    if (strchr(wanted, '/'))
        add_files(&namesakes, image, path_basename(wanted));
    if (namesakes.list.count)
        return error_hint(error, "did you mean %s?", namesakes.list.items[0].path);

    struct nearest_name nearest = {.wanted = path_basename(wanted)};
    VEC_FOREACH (unit, &image->units) {
        const char *name = dwarf_diename(unit);
        if (name)
            nearest_offer(&nearest, path_basename(name));
    }
    return nearest_hint(&nearest, error);
}

struct error *regions_init(struct source_regions *regions, struct probe_image *image,
                           const struct probe_point *point)
{
    *regions = (struct source_regions){0};
    if (!image_dwarf(image))
        return image_lacks_dwarf(image, "finding a source line");
    if (point_names_file(image, point)) {
        add_files(regions, image, point->name);
        AUTO_FREE char *resolved = regions->list.count ? NULL : realpath(point->name, NULL);
        if (resolved)
            add_files(regions, image, resolved);
        return regions->list.count ? NULL : no_such_file(image, point->name);
    }

    AUTO_VEC site_vec instances = {0};
    TRY(instances_find(image, point, &instances));
    VEC_FOREACH (site, &instances) {
        regions_add_site(regions, image, site);
    }
    if (regions->list.count)
        return NULL;
    return error_new("%s has no source lines in the debug information of %s\n"
                     "it may be assembly, or built without -g; use an offset, such as '%s+4'",
                     point->name, image->name, point->name);
}

void regions_deinit(struct source_regions *regions)
{
    VEC_FOREACH (region, &regions->list) {
        VEC_FREE(&region->units);
        map_deinit(&region->instances);
    }
    VEC_FREE(&regions->list);
}

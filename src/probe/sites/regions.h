/* From source lines to sites. A region is one source file, or one function in it.
 *
 * A line has many rows in the line table. Only those are probed where running the line begins, in
 * each function and each inlined copy, so that one pass over the line is one hit. */
#pragma once

#include "base/map.h"
#include "probe/dwarf/units.h"
#include "probe/sites/site.h"
#include "probe/spec/spec.h"

struct source_region {
    const char *path;
    const char *function;   /* NULL for a whole file */
    unsigned function_line; /* where it is declared */
    die_vec units;
    struct map instances; /* a function's entries, and those of the frames that hold them */
};

struct source_regions {
    VEC(struct source_region) list;
};

/* The functions or the files that the point names. */
MUST_USE struct error *regions_init(struct source_regions *regions, struct probe_image *image,
                                    const struct probe_point *point);
/* Adds the function that is the site's scope, if it has a place in the source. */
void regions_add_site(struct source_regions *regions, struct probe_image *image,
                      struct probe_site *site);
void regions_deinit(struct source_regions *regions);

/* The rest is in region_sites.c. */

/* Fills `lines` with those that can be probed, ascending. */
void region_lines(struct probe_image *image, struct source_region *region, u32_vec *lines);
void region_sites(struct probe_image *image, struct source_region *region, const uint32_t *lines,
                  size_t count, site_vec *sites);

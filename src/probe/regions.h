/* From source lines to sites. A region is one source file, or one function in it.
 *
 * A line has many rows in the line table. Only those are probed where running the line begins, in
 * each function and each inlined copy, so that one pass over the line is one hit. */
#pragma once

#include "base/map.h"
#include "probe/site.h"
#include "probe/spec.h"
#include "probe/units.h"

struct region {
    const char *path;
    const char *function;   /* NULL for a whole file */
    unsigned function_line; /* where it is declared */
    die_vec units;
    struct map instances; /* a function's entries, and those of the frames that hold them */
};

struct regions {
    VEC(struct region) list;
};

/* The functions or the files that the point names. */
MUST_USE struct error *regions_init(struct regions *regions, struct image *image,
                                    const struct probe_point *point);
/* Adds the function that is the site's scope, if it has a place in the source. */
void regions_add_site(struct regions *regions, struct image *image, struct site *site);
void regions_deinit(struct regions *regions);

/* The rest is in region_sites.c. */

/* Fills `lines` with those that can be probed, ascending. */
void region_lines(struct image *image, struct region *region, u32_vec *lines);
void region_sites(struct image *image, struct region *region, const uint32_t *lines, size_t count,
                  site_vec *sites);

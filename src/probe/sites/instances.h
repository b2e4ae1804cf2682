/* From a function's name to the places where calls of it start: its own code, its clones, its
 * inlined copies and, for an IFUNC, its implementations. Symbols and DWARF are both consulted,
 * since only the first know aliases and versions, and only the second inlined copies. */
#pragma once

#include "probe/sites/site.h"
#include "probe/spec/spec.h"

/* Appends a site for each, by address. Those marked `fragment` continue a call and start none.
 * If there is no such function, the error's code is ENOENT and it offers near names. */
MUST_USE struct error *instances_find(struct probe_image *image, const struct probe_point *point,
                                      site_vec *sites);
/* Whether the name is to be read as a source file's. */
bool point_names_file(struct probe_image *image, const struct probe_point *point);

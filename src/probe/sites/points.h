/* From a probe point to its sites. */
#pragma once

#include "probe/sites/site.h"
#include "probe/spec/spec.h"

/* Fills `sites`, which is then not empty. A return point gives the entries of the functions; see
 * exits.h. The error's code is ENOENT if the image has no such function or file. */
MUST_USE struct error *point_sites(struct probe_image *image, const struct probe_point *point,
                                   site_vec *sites);
/* Drops the inlined copies, which have no return. Fails if that leaves nothing. */
MUST_USE struct error *sites_drop_inlined(struct probe_image *image, const char *name,
                                          const char *purpose, site_vec *sites);

/* From a spec to the definitions that carry it out. */
#pragma once

#include "probe/sites/site.h"
#include "probe/spec/spec.h"
#include "probe/tracefs/definition.h"

/* Appends them, with names that may still collide: see definitions_make_names_unique(). They last
 * as long as the image and the spec. The error's code is ENOENT if the image lacks what the point
 * names. */
MUST_USE struct error *probe_resolve(struct probe_image *image, const struct probe_spec *spec,
                                     definition_vec *definitions);
/* The same for the entries and exits of temporary_probes_add_latency(). */
MUST_USE struct error *probe_resolve_latency(struct probe_image *image,
                                             const struct probe_spec *spec,
                                             definition_vec *definitions);

/* Moves a site at a function's entry to where a call is counted once, or its variables are valid.
 */
void probe_adjust_entry(struct probe_image *image, struct probe_site *site, bool for_variables);

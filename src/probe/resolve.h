/* From a spec to the definitions that carry it out. */
#pragma once

#include "probe/definition.h"
#include "probe/image.h"
#include "probe/spec.h"

/* Appends them, with names that may still collide: see definitions_settle_names(). They last as
 * long as the image and the spec. The error's code is ENOENT if the image lacks what the point
 * names. */
MUST_USE struct error *probe_resolve(struct image *image, const struct probe_spec *spec,
                                     definition_vec *definitions);
/* The same for the entries and exits of temporary_probes_add_latency(). */
MUST_USE struct error *probe_resolve_latency(struct image *image, const struct probe_spec *spec,
                                             definition_vec *definitions);

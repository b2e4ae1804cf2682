/* Probes kept in the cache under a file's build-id, in perf's format: a line "#SPEC", or "%SPEC"
 * for a marker, and then the definitions. perf's own are read and never written. */
#pragma once

#include "probe/definition.h"
#include "probe/image.h"
#include "probe/pattern.h"
#include "probe/spec.h"

/* Appends the definitions that are kept under the spec's text or, for %NAME, under that event. */
void saved_probes_resolve(struct image *image, const struct probe_spec *spec,
                          definition_vec *definitions);
/* Appends the programs that are as they were when cached, and have the marker or cached probe. */
void saved_probes_programs(const struct probe_point *point, struct arena *arena, string_vec *paths);

/* Keeps the definitions that are in the image, in place of any of the same spec or event. */
MUST_USE struct error *saved_probes_add(struct image *image, const definition_vec *definitions);
void saved_probes_list(const struct name_filter *filter, struct out *out);
/* Appends the specs that were removed. */
MUST_USE struct error *saved_probes_remove(const struct name_filter *filter, bool dry_run,
                                           struct arena *arena, string_vec *removed);

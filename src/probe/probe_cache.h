/* Probes kept in the cache under a file's build-id, in perf's format: a line "#SPEC", or "%SPEC"
 * for a marker, and then the definitions. perf's own are read and never written. */
#pragma once

#include "probe/image.h"
#include "probe/spec/pattern.h"
#include "probe/spec/spec.h"
#include "probe/tracefs/definition.h"

/* Appends the definitions that are kept under the spec's text or, for %NAME, under that event. */
void probe_cache_resolve(struct probe_image *image, const struct probe_spec *spec,
                         definition_vec *definitions);
/* Appends the programs that are as they were when cached, and have the marker or cached probe. */
void probe_cache_programs(const struct probe_point *point, struct arena *arena, string_vec *paths);

/* Keeps the definitions that are in the image, in place of any of the same spec or event. */
MUST_USE struct error *probe_cache_add(struct probe_image *image,
                                       const definition_vec *definitions);

struct cached_spec {
    const char *origin; /* only in the first of each file */
    struct build_id id;
    const char *text;
};
typedef VEC(struct cached_spec) cached_spec_vec;

/* Appends the specs and markers of each file in our cache, then in perf's. */
void probe_cache_list(const struct name_filter *filter, struct arena *arena,
                      cached_spec_vec *specs);
/* Appends the specs that were removed. */
MUST_USE struct error *probe_cache_remove(const struct name_filter *filter, bool dry_run,
                                          struct arena *arena, string_vec *removed);

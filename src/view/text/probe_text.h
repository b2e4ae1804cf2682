/* What `probe` prints, in perf's layouts. */
#pragma once

#include "probe/actions.h"
#include "probe/listing/listing.h"
#include "probe/probe_cache.h"

void probe_write_functions(struct out *out, const string_vec *names);
void probe_write_lines(struct out *out, const listed_region_vec *regions);
void probe_write_variables(struct out *out, const struct listed_point *point, bool ranges);
void probe_write_list(struct out *out, const definition_vec *definitions);
void probe_write_cached(struct out *out, const cached_spec_vec *specs);
/* Their lines for tracefs, each after `before`. */
void probe_write_definitions(struct out *out, const definition_vec *definitions,
                             const char *before);

void probe_write_removed(struct out *out, const struct probe_run *run);
void probe_write_added(struct out *out, const struct probe_run *run);

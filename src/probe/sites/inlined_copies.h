/* What it takes for one call to be one hit, when the compiler has split a function or repeated an
 * inlined call's code. */
#pragma once

#include "probe/dwarf/dies.h"
#include "probe/sites/site.h"

/* Whether the function is the rest of one whose head was split off, even if inlined again. */
bool function_is_fragment(struct probe_image *image, const function_die_vec *functions, int index);

/* DWARF gives an inlined call one entry, but unrolling and jump threading leave it several. Appends
 * them all. `site` is at the one entry. */
void inlined_entries(struct probe_image *image, const function_die_vec *functions,
                     struct probe_site *site, u64_vec *entries);

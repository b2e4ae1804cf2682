/* gcc splits a function into a head, which it inlines, and the rest. */
#pragma once

#include "probe/dwarf/dies.h"

/* Whether the function is the rest of one whose head was split off, even if inlined again. */
bool function_is_fragment(struct probe_image *image, const function_die_vec *functions, int index);

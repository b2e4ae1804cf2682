/* A flame graph as a picture in SVG. It has no script: each box tells its cost in a tooltip. */
#pragma once

#include "base/out.h"
#include "profile/profile.h"

void flame_graph_write(struct out *out, const struct profile *profile, uint32_t event);
/* The shape of `event`, red where a stack's share is above its share of `baseline` and blue where
 * it is below. The profile must keep its functions by name. */
void flame_graph_write_diff(struct out *out, const struct profile *profile, uint32_t baseline,
                            uint32_t event);

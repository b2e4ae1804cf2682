/* A flame graph as a picture in SVG. It has no script: each box tells its cost in a tooltip. */
#pragma once

#include "base/out.h"
#include "profile/profile.h"

void flame_graph_write(struct out *out, const struct profile *profile, uint32_t event);
/* The shape of `event`, red where a stack's share is above its share of `baseline` and blue where
 * it is below. The profile must keep its functions by name. */
void flame_graph_write_diff(struct out *out, const struct profile *profile, uint32_t baseline,
                            uint32_t event);

struct flame_frame {
    const char *name;
    const struct code_function *function; /* NULL if it is not code */
};

struct flame_stack {
    const struct flame_frame *frames; /* outermost first */
    size_t depth;
    uint64_t weight;
};

/* The same for stacks that are not in a profile. Their weights are in `unit`, and their total must
 * fit in 64 bits. It sorts them. */
void flame_graph_write_stacks(struct out *out, const char *title, const char *unit,
                              struct flame_stack *stacks, size_t count);

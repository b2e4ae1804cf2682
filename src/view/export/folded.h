/* "comm;root;...;leaf WEIGHT" for each distinct stack, as flame graph tools read it. */
#pragma once

#include "profile/call_tree.h"

/* The stacks of one event. The profile must have kept them. */
void folded_write(struct out *out, const struct profile *profile, uint32_t event);

/* A profile's hottest functions and lines, in one screen of 24 lines. */
#pragma once

#include "profile/profile.h"

/* The profile must have stacks, and the address of each sample. */
void profile_summary_write(struct out *out, const struct profile *profile, uint32_t event,
                           size_t columns, bool colour);

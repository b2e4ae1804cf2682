/* The Firefox Profiler's processed format. The profile must have STACKS_BY_ADDRESS and a timeline.
 */
#pragma once

#include "base/out.h"
#include "profile/profile.h"

void firefox_write(struct out *out, const struct profile *profile, uint32_t event);

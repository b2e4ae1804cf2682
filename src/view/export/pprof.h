/* pprof's profile.proto, gzipped. The profile must have STACKS_BY_ADDRESS. */
#pragma once

#include "base/out.h"
#include "profile/profile.h"

void pprof_write(struct out *out, const struct profile *profile, uint32_t event);

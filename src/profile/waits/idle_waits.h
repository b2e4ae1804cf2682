/* Tells the waits of threads that have nothing to do from those that hold up work. In a server the
 * first kind is most of the time, and says nothing. In doubt, a wait is not idle. */
#pragma once

#include "profile/profile.h"

/* For each of the profile's entries, whether it is an idle wait of this event. */
ALLOCATOR bool *idle_waits_find(const struct profile *profile, uint32_t event);

/* The verdict on a profile, for `report --health`. */
#pragma once

#include "profile/health.h"

void health_write_text(struct out *out, struct profile_health *health);
/* One object, without a newline. */
void health_write_json(struct out *out, struct profile_health *health);

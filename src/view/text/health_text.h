/* The verdict on a profile, for `report --health`. */
#pragma once

#include "profile/health.h"

void health_write_text(struct out *out, struct profile_health *health);
/* A line in its layout. The text may be untrusted. */
void labelled_line_write(struct out *out, const char *label, const char *text);
/* One object, without a newline. */
void health_write_json(struct out *out, struct profile_health *health);

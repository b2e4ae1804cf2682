/* What the page and the terminal UI tell about a profile, in words. It leaves out the recorded
 * command line, which may hold secrets. */
#pragma once

#include "profile/health.h"

struct profile_overview {
    const char *title;   /* the command with the most samples; untrusted */
    string_vec warnings; /* what would mislead; untrusted */
    /* Escaped lines of a label, two or more spaces and a value. A label may be empty. */
    struct out trust, origin;
    struct profile_health health;
};

void overview_init(struct profile_overview *overview, const struct profile *profile);
void overview_deinit(struct profile_overview *overview);

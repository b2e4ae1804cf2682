/* What the page and the terminal UI tell about a profile, in words. It leaves out the recorded
 * command line, which may hold secrets. */
#pragma once

#include "profile/health.h"

struct facts {
    const char *title;   /* the command with the most samples; untrusted */
    string_vec warnings; /* what would mislead; untrusted */
    /* Escaped lines of a label, two or more spaces and a value. A label may be empty. */
    struct out trust, origin;
    struct health health;
};

void facts_init(struct facts *facts, const struct profile *profile);
void facts_deinit(struct facts *facts);

/* What makes the costs of two sides differ though the program's did not, or hides that they did. */
#pragma once

#include "profile/comparison/comparison.h"

/* Each returns a phrase with its remedy, for the caller to free, or NULL. */

/* A run of that side or of the baseline was not recorded as the first was. */
MUST_USE char *comparison_mismatch(const struct comparison *comparison, size_t side);
/* That, or a run lacks so much that it could hide a growth of `limit` percent. */
MUST_USE char *comparison_doubt(const struct comparison *comparison, size_t side, double limit);

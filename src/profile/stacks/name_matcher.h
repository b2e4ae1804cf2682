/* Matches functions' names against a regular expression, each function once. For one thread. */
#pragma once

#include "profile/system/locations.h"

/* A usage error unless it is an extended regular expression. */
MUST_USE struct error *name_pattern_check(const char *pattern);

/* For a pattern that passed that check. NULL for NULL, which is a matcher that nothing matches. */
struct name_matcher *name_matcher_create(const char *pattern);
void name_matcher_destroy(struct name_matcher *matcher);

/* Labels and functions without a name never match. All must be of one set of locations. */
bool name_matches(struct name_matcher *matcher, const struct code_function *function);

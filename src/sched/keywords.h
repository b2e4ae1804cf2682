/* Options that take a few of a command's own words. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* Finds each word of "a,b" among the `names`, in any letter case. `found` has room for them all,
 * and gets the places of one or more, without repeats. */
MUST_USE struct error *parse_keywords(const char *text, const char *const *names, int name_count,
                                      int *found, size_t *found_count);

/* Refuses words of perf's, such as sort keys, that sonde does not have, and names the nearest. */
#pragma once

#include "base/error.h"

struct lacked_name {
    const char *names; /* split by spaces; NULL ends a table */
    const char *nearest;
};

/* An error if the table has the name, in any letter case. `kind` is what perf calls such a word. */
MUST_USE struct error *refuse_lacked_name(const struct lacked_name *table, const char *kind,
                                          const char *name);

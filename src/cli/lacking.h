/* The commands of perf, and its options before a command, that sonde does not have. */
#pragma once

#include "base/error.h"

struct lacking_command {
    const char *name;
    const char *instead; /* the nearest that sonde offers, or NULL */
};

/* Ends with a NULL name. */
extern const struct lacking_command lacking_commands[];

/* An error if `name` is one of them. */
MUST_USE struct error *refuse_lacking_command(const char *name);

/* The commands of perf, and its options before a command, that sonde does not have. */
#pragma once

#include "base/error.h"

struct unsupported_command {
    const char *name;
    const char *instead; /* the nearest that sonde offers, or NULL */
};

/* Ends with a NULL name. */
extern const struct unsupported_command unsupported_commands[];

/* An error if `name` is one of them. */
MUST_USE struct error *refuse_unsupported_command(const char *name);

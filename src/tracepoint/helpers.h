/* The kernel's macros that print formats call to make text, such as __print_flags(). */
#pragma once

#include "tracepoint/arguments.h"

/* The data of a call's node. */
struct helper_call {
    const struct print_helper *helper;
    VEC(struct number_name) names; /* in the arena */
};

struct print_helper {
    const char *name; /* a glob */
    /* A letter for each: e is an expression, a an expression that is an array, f the bare name of
     * a field, and n the rest, as pairs of a number and its name. */
    const char *parameters;
    void (*put)(struct out *out, const struct expr *call, struct tracepoint_bytes hit);
};

/* NULL if there is none. */
const struct print_helper *print_helper_named(const char *name);

/* Where the threads of a wall-time profile waited. */
#pragma once

#include "perfdata/wait_mark.h"
#include "profile/profile.h"

/* WAIT_KIND_COUNT if the function is not the label of a wait. */
enum wait_kind function_wait_kind(const struct code_function *function);

static inline bool function_lacks_name(const struct code_function *function)
{
    return function->kind == FUNCTION_UNNAMED || (function->symbol && function->symbol->nameless);
}

/* Whether it is the kernel's or the C library's, or a label. */
bool function_is_system_code(const struct code_function *function);

struct wait_site {
    const struct code_function *label;
    /* The innermost function outside the kernel and the C library, and the one that it called.
     * Either is NULL if the stack has none. An interpreted function goes before native ones, and
     * a runtime's label before what that calls. */
    const struct code_function *caller, *callee;
    uint64_t line; /* in `caller`, if that is an interpreted function; else 0 */
    uint64_t weight;
};
typedef VEC(struct wait_site) wait_site_vec;

/* Heaviest first. The profile must have stacks. */
void wait_sites_find(const struct profile *profile, uint32_t event, wait_site_vec *sites);

/* Tells labels, the system's code and nameless code from the rest of a stack. */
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

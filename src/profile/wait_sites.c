#include "profile/wait_sites.h"

#include "base/text.h"

enum wait_kind function_wait_kind(const struct code_function *function)
{
    enum wait_kind kind = function->kind == FUNCTION_LABEL ? 0 : WAIT_KIND_COUNT;
    while (kind < WAIT_KIND_COUNT &&
           !text_equals(function->raw_name, wait_mark_label(WAIT_MARK + kind)))
        kind++;
    return kind;
}

bool function_is_system_code(const struct code_function *function)
{
    static const char *const libraries[] = {"libc.so", "libc-", "libpthread", "ld-", "[vdso"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        if (text_after(function_binary_name(function), libraries[i]))
            return true;
    }
    return function->level != LEVEL_USER || function->kind == FUNCTION_LABEL;
}

/* The builtins that need nothing of the traced system. */
#pragma once

#include "stap/builtin.h"

extern const struct stap_builtin stap_string_builtins[], stap_number_builtins[],
    stap_session_builtins[];
/* Those three; ends with NULL. */
extern const struct stap_builtin *const stap_language_builtins[];

/* The codes of pn() and pp(), which the checker answers. */
enum {
    STAP_BUILTIN_PN = 1,
    STAP_BUILTIN_PP
};

bool stap_is_point_name(const struct stap_builtin *builtin);
/* Of the result at 0, and of the parameters from 1. */
enum stap_type stap_signature_type(const struct stap_builtin *builtin, size_t position);
/* Whether SystemTap has such a function for guru mode. */
bool stap_needs_guru_mode(const char *name);
/* Why another of its functions is not here; or NULL. */
const char *stap_why_lacking(const char *name);

static inline bool stap_give_number(struct stap_call *call, int64_t number)
{
    call->result.number = number;
    return true;
}

static inline bool stap_give_string(struct stap_call *call, const char *text)
{
    call->result.string = text;
    return true;
}

/* The variables that a site offers by itself: not those of its file, which are looked up. */
#pragma once

#include "probe/fetch/variables.h"
#include "stap/bind/objects.h"

struct stap_site_variable {
    const char *name;
    const char *type_name; /* for -L; NULL to take the object's */
    enum {
        STAP_PARAMETER,
        STAP_LOCAL,
        STAP_RESULT,
        STAP_ALIAS /* another name for one of those, which lists leave out */
    } role;

    /* It is one of these four. */
    struct stap_binding binding; /* if its term is not NULL */
    const struct tracepoint_field *field;
    struct probe_variable described; /* if its name is not NULL */
    const char *why_not;             /* completes "NAME is ..." */
};
typedef VEC(struct stap_site_variable) stap_variable_vec;

/* Of equal names, the first is meant. */
void context_variables(struct stap_binder *binder, stap_variable_vec *variables);
/* The object of one that has a C type. */
MUST_USE bool context_object(struct stap_binder *binder, const struct stap_site_variable *variable,
                             struct probe_value *object);
/* Fails if a function's returns cannot be probed where its result is known. */
MUST_USE struct error *context_check_result(struct stap_site_origin *origin);

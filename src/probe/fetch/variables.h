/* The variables that a site can see, and where they are there. */
#pragma once

#include "probe/fetch/ctype.h"
#include "probe/fetch/location.h"

struct probe_variable {
    const char *name;
    struct ctype type;
    Dwarf_Die die;                     /* zeroed unless DWARF describes it */
    const struct symbol_entry *symbol; /* of a global that it does not describe; may be NULL */
    bool is_untyped;                   /* nor does BTF */
    bool is_per_cpu;
    const char *doubt; /* a message, if the name may mean another variable */
    size_t position;   /* among the parameters that BTF gives */
    enum {
        VARIABLE_PARAMETER,
        VARIABLE_LOCAL,
        VARIABLE_GLOBAL
    } role;
};
typedef VEC(struct probe_variable) variable_vec;

struct probe_variable variable_of_die(Dwarf_Die *die, bool global);
bool die_defines_variable(Dwarf_Die *die);

/* Appends the parameters and the locals in scope. An inner one hides an outer one of its name. */
void variables_in_scope(struct probe_image *image, struct probe_site *site,
                        variable_vec *variables);
/* Appends the globals of the site's unit. */
void variables_of_unit(struct probe_site *site, variable_vec *variables);
/* Looks in the scope, the function's other blocks, its unit, the other units and the symbols. */
MUST_USE bool variable_find(struct probe_image *image, struct probe_site *site, const char *name,
                            struct probe_variable *variable);
struct value_location variable_location(struct probe_image *image, struct probe_site *site,
                                        const struct probe_variable *variable);

/* What the function returns. False if nothing describes it. */
MUST_USE bool site_result_type(struct probe_image *image, struct probe_site *site,
                               struct ctype *type);

/* Unoptimised code is described as it is after its prologue, so a site at its entry is moved there,
 * unless a loop would then count as calls. */
void site_skip_prologue(struct probe_image *image, struct probe_site *site);

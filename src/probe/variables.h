/* The variables that a site can see, and where they are there. */
#pragma once

#include "probe/ctype.h"
#include "probe/location.h"

struct variable {
    const char *name;
    struct ctype type;
    uint64_t untyped_size; /* of one that is known only by its symbol; else 0 */
    Dwarf_Die die;         /* zeroed unless DWARF describes it */
    size_t position;       /* among the parameters that BTF gives */
    enum {
        VARIABLE_PARAMETER,
        VARIABLE_LOCAL,
        VARIABLE_GLOBAL
    } role;
};
typedef VEC(struct variable) variable_vec;

/* Appends the parameters and the locals in scope. An inner one hides an outer one of its name. */
void variables_in_scope(struct image *image, struct site *site, variable_vec *variables);
/* Appends the globals of the site's unit. */
void variables_of_unit(struct site *site, variable_vec *variables);
/* Looks in the scope, the function's other blocks, its unit, the other units and the symbols. */
MUST_USE bool variable_find(struct image *image, struct site *site, const char *name,
                            struct variable *variable);
struct location variable_location(struct image *image, struct site *site,
                                  const struct variable *variable);

/* What the function returns. False if nothing describes it. */
MUST_USE bool site_result_type(struct image *image, struct site *site, struct ctype *type);

/* Unoptimised code is described as it is after its prologue, so a site at its entry is moved there,
 * unless a loop would then count as calls. */
void site_skip_prologue(struct image *image, struct site *site);

/* Types and variables that are defined outside any function. */
#pragma once

#include "probe/image.h"

struct global_query {
    const char *qualified; /* with as many of its namespaces and classes as are known */
    const char *base;      /* the last part */
    bool (*accept)(Dwarf_Die *die);
};

/* A whole match is preferred to one of the name's tail. */
MUST_USE bool global_find_in_any_unit(struct probe_image *image, const struct global_query *query,
                                      Dwarf_Die *found);
/* Calls `visit` for each such entry of a unit and of those that it imports. */
void globals_visit(Dwarf_Die *unit, void (*visit)(void *context, Dwarf_Die *die), void *context);

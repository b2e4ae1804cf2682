/* BTF, the types and prototypes that a stock kernel carries for itself and its modules. */
#pragma once

#include "probe/ctype.h"
#include "probe/site.h"

struct prototype {
    struct ctype result;
    ctype_member_vec parameters; /* their names and types */
};

/* False if there is no BTF for the site's function, or if its calling convention may differ. */
MUST_USE bool kernel_prototype(struct image *image, const struct site *site,
                               struct prototype *prototype);
void kernel_types_close(struct kernel_types *types);

struct ctype_shape kernel_type_shape(struct ctype type);
void kernel_type_members(struct ctype record, ctype_member_vec *members);
const char *kernel_type_name(struct ctype type, struct arena *arena);

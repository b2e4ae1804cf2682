/* BTF, the types and prototypes that a stock kernel carries for itself and its modules. */
#pragma once

#include "probe/fetch/ctype.h"
#include "probe/sites/site.h"

struct function_prototype {
    struct ctype result;
    ctype_member_vec parameters; /* their names and types */
};

/* False if there is no BTF for the site's function, or if its calling convention may differ. */
MUST_USE bool btf_prototype(struct probe_image *image, const struct probe_site *site,
                            struct function_prototype *prototype);
/* The same by a name alone. */
MUST_USE bool btf_named_prototype(struct probe_image *image, const char *name,
                                  struct function_prototype *prototype);
/* A struct or a union, or else a typedef. */
MUST_USE bool btf_named_type(struct probe_image *image, const char *name, struct ctype *type);
/* False if BTF has no variable of that name. Most kernels describe only their per-CPU ones. */
MUST_USE bool btf_variable(struct probe_image *image, const char *name, struct ctype *type,
                           bool *is_per_cpu);
/* Of one of the kernel's variables, in its section. */
MUST_USE bool btf_variable_offset(struct probe_image *image, const char *name, uint32_t *offset);
void btf_types_close(struct btf_types *types);

struct ctype_shape btf_type_shape(struct ctype type);
void btf_type_members(struct ctype record, ctype_member_vec *members);
void btf_type_constants(struct ctype type, ctype_constant_vec *constants);
const char *btf_type_name(struct ctype type, struct arena *arena);

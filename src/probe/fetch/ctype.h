/* A type of the probed program, whether DWARF or BTF describes it. */
#pragma once

#include "probe/image.h"

struct btf;

/* A zeroed type is void. */
struct ctype {
    Dwarf_Die die;
    unsigned dimension; /* how many of an array's indexes have been applied */
    const struct btf *btf;
    uint32_t btf_id;
};

enum ctype_kind {
    CTYPE_VOID,
    CTYPE_SIGNED,
    CTYPE_UNSIGNED,
    CTYPE_FLOAT, /* also vectors */
    CTYPE_POINTER,
    CTYPE_REFERENCE,
    CTYPE_ARRAY,
    CTYPE_RECORD, /* a struct, class or union */
    CTYPE_OTHER,
};

/* What is under the typedefs and qualifiers. */
struct ctype_shape {
    enum ctype_kind kind;
    uint64_t size;        /* 0 if unknown */
    struct ctype element; /* of a pointer, a reference or an array */
    struct ctype bare;
    bool is_real;    /* an IEEE 754 float or double */
    bool incomplete; /* a record that is only declared */
};

struct ctype_member {
    const char *name; /* NULL for a base class or an anonymous member */
    struct ctype type;
    uint64_t bit_offset;
    unsigned bit_size; /* 0 unless it is a bit-field */
};
typedef VEC(struct ctype_member) ctype_member_vec;

struct ctype_constant {
    const char *name;
    uint64_t value;
};
typedef VEC(struct ctype_constant) ctype_constant_vec;

/* A record that is only declared is sought in the other units. */
struct ctype_shape ctype_shape(struct probe_image *image, struct ctype type);
void ctype_members(const struct ctype_shape *record, ctype_member_vec *members);
/* Those of an enum. Other types have none. */
void ctype_constants(const struct ctype_shape *shape, ctype_constant_vec *constants);
/* As perf shows it: "struct file*". */
const char *ctype_name(struct ctype type, struct arena *arena);

/* The type of a variable or a member, or what a function returns. */
struct ctype ctype_of_die(Dwarf_Die *die);

/* A name that picks a value out of a hit: one that every hit has, or a field. */
#pragma once

#include "query/hit.h"

enum key_kind {
    KEY_FIELD,
    KEY_COMM,
    KEY_PID,
    KEY_TID,
    KEY_CPU,
    KEY_EVENT,
    KEY_DURATION,
    KEY_PATH,
    KEY_SYM, /* from here on they need the hit's places */
    KEY_DSO,
    KEY_SRCLINE,
    KEY_STACK,
};

struct query_key {
    const char *name;  /* as typed */
    const char *field; /* the field that it may mean */
    enum key_kind kind;
    bool
        field_first; /* a field of the same name hides the common key, as in the kernel's filters */
};

/* What reading keys needs. Zero it, then set `locations`. */
struct key_reader {
    struct location_set *locations;
    struct out text;
    VEC(const struct code_function *) functions;
};

void key_reader_deinit(struct key_reader *reader);

/* "field.NAME" is always a field. "a->b" is the field b, as probes name it, and "$retval" is
 * "retval". Borrows the name. */
struct query_key key_named(const char *name, bool field_first);
/* The field of this type that the key means, or NULL. */
const struct hit_field *key_field(const struct query_key *key, const struct hit_type *type);
/* What the key gives for hits of this type. */
enum value_kind key_value_kind(const struct query_key *key, const struct hit_type *type);
/* Fails, naming what there is, unless one of the types has the key, as a number if need be. */
MUST_USE struct error *key_check(const struct query_key *key, const hit_type_vec *types,
                                 bool number);

/* A text or a stack lasts until the next call. */
struct value key_read(struct key_reader *reader, const struct query_key *key,
                      const struct hit *hit);

static inline struct value key_read_common(struct key_reader *reader, enum key_kind kind,
                                           const struct hit *hit)
{
    return key_read(reader, &(struct query_key){.kind = kind}, hit);
}

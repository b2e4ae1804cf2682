/* The expressions of --filter, in the language of the kernel's event filters:
 *
 *     (fd == 1 || fd == 2) && !(comm ~ "ba*") && flags & 0x40 && duration > 5ms
 *
 * We always test the whole expression. The kernel gets the part of it that it can test too, so
 * that most hits which fail never leave the kernel. */
#pragma once

#include "query/key.h"

enum {
    PREDICATE_MOST_BYTES = 4000,
    PREDICATE_MOST_DEPTH = 64
};

enum predicate_operator {
    PREDICATE_AND,
    PREDICATE_OR,
    PREDICATE_NOT,
    PREDICATE_EQUAL, /* the comparisons start here */
    PREDICATE_UNEQUAL,
    PREDICATE_AT_MOST,
    PREDICATE_AT_LEAST,
    PREDICATE_LESS,
    PREDICATE_GREATER,
    PREDICATE_SHARES_BITS,
    PREDICATE_MATCHES,
    PREDICATE_OPERATOR_COUNT
};

extern const char *const predicate_spellings[PREDICATE_OPERATOR_COUNT];

struct predicate {
    enum predicate_operator op;
    const struct predicate *left, *right; /* NOT has only the left */
    struct query_key key;
    const char *text; /* what the key is compared with, without quotes */
    bool is_number;   /* and whether that can be read as `number` */
    wide_number number;
};

MUST_USE struct error *predicate_parse(const char *text, struct arena *arena,
                                       const struct predicate **predicate);
/* Either may be NULL, which passes all. */
const struct predicate *predicate_both(const struct predicate *a, const struct predicate *b,
                                       struct arena *arena);

/* Fails unless each comparison makes sense for one of the types. */
MUST_USE struct error *predicate_check(const struct predicate *predicate,
                                       const hit_type_vec *types);
bool predicate_needs_places(const struct predicate *predicate);
/* A comparison is false if the hit lacks the field. */
bool predicate_passes(const struct predicate *predicate, struct key_reader *reader,
                      const struct hit *hit);

/* Appends a filter for the kernel that passes at least what the predicate does; may be nothing. */
void predicate_for_kernel(const struct predicate *predicate, const struct hit_type *type,
                          struct out *out);

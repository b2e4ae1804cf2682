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

struct predicate;

MUST_USE struct error *predicate_parse(const char *text, struct arena *arena,
                                       const struct predicate **predicate);
/* Either may be NULL, which passes all. */
const struct predicate *predicate_both(const struct predicate *a, const struct predicate *b,
                                       struct arena *arena);

/* Fails unless each comparison makes sense for one of the types. */
MUST_USE struct error *predicate_check(const struct predicate *predicate,
                                       const hit_type_vec *types);
bool predicate_needs_places(const struct predicate *predicate);
bool predicate_needs_paths(const struct predicate *predicate);
/* A comparison is false if the hit lacks the field. Threads may share all but the reader. */
bool predicate_passes(const struct predicate *predicate, struct key_reader *reader,
                      const struct hit *hit);

/* Appends a filter for the kernel that passes at least what the predicate does; may be nothing. */
void predicate_for_kernel(const struct predicate *predicate, const struct hit_type *type,
                          struct out *out);

/* Words and numbers as people type them. The parsers allow space around the text, and nothing
 * else that is not part of the value. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

static inline bool text_equals(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* NULL equals only NULL. */
static inline bool text_equals_nullable(const char *a, const char *b)
{
    return a && b ? text_equals(a, b) : a == b;
}

/* What follows `prefix`, or NULL if the text does not start with it. */
static inline const char *text_after(const char *text, const char *prefix)
{
    size_t size = strlen(prefix);
    return strncmp(text, prefix, size) == 0 ? text + size : NULL;
}

bool text_ends_with(const char *text, const char *suffix);
/* What follows the last slash. */
const char *path_basename(const char *path);
/* Cuts the space at the end, and returns the first character after the space at the start. */
char *text_trim(char *text);
/* The same, and without a pair of quotes around it all. */
char *text_unquote(char *text);
/* Appends the trimmed, non-empty parts between any of the `separators`. */
void text_split(const char *text, const char *separators, struct arena *arena, string_vec *parts);
/* For qsort and bsearch on arrays of strings. */
int compare_strings(const void *a, const void *b);

/* Decimal, or hexadecimal after 0x. */
MUST_USE bool parse_u64(const char *text, uint64_t *value);
MUST_USE bool parse_i64(const char *text, int64_t *value);
/* Finite. */
MUST_USE bool parse_double(const char *text, double *value);
/* Bytes, with an optional B, K, M or G in either case, also as KB or KiB. */
MUST_USE bool parse_size(const char *text, uint64_t *bytes);
/* "1.5s", with ns, us, ms, s, m, h or d. A bare number counts in `unit_ns`. */
MUST_USE bool parse_duration(const char *text, uint64_t unit_ns, uint64_t *ns);
/* Appends "0-3,8" as numbers of at most `limit`, then sorts the list and drops repeats. */
MUST_USE bool parse_number_list(const char *text, int limit, int_vec *numbers);

/* Finds the candidate that a mistyped name is closest to. Set `wanted` and offer each candidate;
 * `best` stays NULL if none is close. */
struct nearest_name {
    const char *wanted;
    const char *best;
    size_t distance;
};

void nearest_offer(struct nearest_name *nearest, const char *candidate);
/* Adds "did you mean ...?" to the error if a candidate was close. */
MUST_USE struct error *nearest_hint(const struct nearest_name *nearest, struct error *error);

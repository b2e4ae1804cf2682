/* The keys of --sort. */
#pragma once

#include "profile/profile.h"

/* What a key looks at: a sample's entry, or one of its callers. */
struct sort_subject {
    const struct profile_key *key;
    const struct function *function;
    const struct profile_frame *caller; /* NULL for the sampled instruction itself */
};

struct sort_key {
    const struct sort_kind *kind;
    const char *header; /* "Shared Object" */
    size_t field;       /* for a tracepoint field, its index in the profile's options */
};

typedef VEC(struct sort_key) sort_key_vec;

/* Parses "comm,dso,sym", and raises `options` to what the keys need. A name that is not a key is
 * taken for a tracepoint's field, which reading the profile checks. Strings go in the arena. */
MUST_USE struct error *sort_keys_parse(const char *text, struct profile_options *options,
                                       struct arena *arena, sort_key_vec *keys);

/* "comm", "dso", "symbol"... */
const char *sort_key_name(const struct sort_key *key);
/* Appends the value as perf shows it, unpadded and unescaped: "[.] main". */
void sort_key_text(const struct sort_key *key, const struct profile *profile,
                   const struct sort_subject *subject, struct out *out);

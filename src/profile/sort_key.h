/* The keys of --sort. */
#pragma once

#include "base/text.h"
#include "profile/profile.h"

/* What a key looks at: a sample's entry, or one of its callers. */
struct sort_subject {
    const struct profile_key *key;
    const struct code_function *function; /* NULL for a sample if the options say `no_symbols` */
    const struct profile_frame *caller;   /* NULL for the sampled instruction itself */
};

struct sort_key {
    const struct sort_kind *kind;
    const char *header;     /* "Shared Object" */
    const char *field_name; /* NULL unless it is a tracepoint's field */
    size_t field;           /* its index among those, and in the profile's options */
};

typedef VEC(struct sort_key) sort_key_vec;

#define DEFAULT_PARENT_PATTERN "^sys_|^do_page_fault"

/* Parses "comm,dso,sym". A name that is not a key is taken for a tracepoint's field, which reading
 * the profile checks. Keys that are there already are left out. Strings go in the arena. */
MUST_USE struct error *sort_keys_parse(const char *text, bool has_branches, struct arena *arena,
                                       sort_key_vec *keys);
/* Fails if a key looks at a part of a memory access or of a wait that was not recorded. */
MUST_USE struct error *sort_keys_check(const sort_key_vec *keys, const struct recording *recording);
/* Raises `options` to what the keys need, so set `stacks` first. The arena owns `fields`. */
void sort_keys_require(const sort_key_vec *keys, struct arena *arena,
                       struct profile_options *options);

/* "comm", "dso", "symbol"... */
const char *sort_key_name(const struct sort_key *key);
/* Appends the value as perf shows it, unpadded and unescaped: "[.] main". */
void sort_key_text(const struct sort_key *key, const struct profile *profile,
                   const struct sort_subject *subject, struct out *out);
/* Subjects are in one row if their values are equal. */
uint64_t sort_key_value(const struct sort_key *key, const struct profile *profile,
                        const struct sort_subject *subject);

enum sort_trait {
    SORT_BY_CODE = 1,    /* a sample's callers have values of their own */
    SORT_NUMERIC = 2,    /* ordered by value, not by text */
    SORT_RIGHT = 4,      /* aligned on the right */
    SORT_SYMBOLS = 8,    /* needs symbols */
    SORT_LINES = 16,     /* needs source lines */
    SORT_ADDRESS = 32,   /* needs each frame's address */
    SORT_BRANCHES = 64,  /* needs branch records */
    SORT_ANY_COMM = 128, /* its text has a name of the task, and its value does not */
    SORT_TOTAL = 256,    /* a row shows the value times its samples */
    SORT_WAITS = 512,    /* needs a wall-time recording */
    SORT_CAUSES = 1024,  /* needs one that has the causes of waits */
    SORT_CONTEXT = 2048, /* needs samples, not branch records */
};

bool sort_key_has(const struct sort_key *key, enum sort_trait trait);
/* Offers the name of every key. */
void sort_keys_suggest(struct nearest_name *nearest);

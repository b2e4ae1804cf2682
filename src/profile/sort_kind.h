/* How a key of --sort is defined. */
#pragma once

#include "profile/sort_key.h"

/* A subject, with what the keys need to read it. */
struct facet {
    const struct sort_key *key;
    const struct profile *profile;
    struct sort_subject subject;
    const struct code_location *location; /* NULL for a caller whose address was not kept */
};

struct sort_kind {
    const char *name, *alias, *header;
    unsigned traits;
    uint64_t (*value)(const struct facet *facet);
    void (*text)(const struct facet *facet, struct out *out);
    uint64_t flag;   /* of a branch or a wait; or with ACCESS_SOURCE, an enum source_part */
    unsigned access; /* the parts of a memory access that it looks at */
};

/* Those that look at a memory access. The last has no name. */
extern const struct sort_kind access_sort_kinds[];
/* Likewise for a wait, and for a thread. */
extern const struct sort_kind wait_sort_kinds[], thread_sort_kinds[];

/* The `text` of a key whose value says it all. */
void sort_number_text(const struct facet *facet, struct out *out);

/* Which of a profile's entries a filter leaves to be shown, and how to say so. */
#pragma once

#include "profile/profile.h"

struct sample_selection {
    const struct profile *profile;
    const struct sample_filter *filter;         /* NULL unless it looks at functions */
    const struct sample_filter *context_filter; /* likewise for contexts */
    bool *tasks;                                /* NULL for all */
    bool *stacks; /* whether any frame passes; NULL if only the leaf counts */
};

/* `filter` may be NULL. With `callers`, a function also selects what it called. */
void sample_selection_init(struct sample_selection *selection, const struct profile *profile,
                           const struct sample_filter *filter, bool callers);
void sample_selection_deinit(struct sample_selection *selection);
bool sample_selection_has(const struct sample_selection *selection, const struct profile_key *key);

/* The samples of `count` events from `first` on that a filter selects. */
uint64_t sample_selection_count(const struct profile *profile, const struct sample_filter *filter,
                                uint32_t first, uint32_t count, bool callers);
/* For the profile's own filter: "--comms app selects 12 of 2939 samples", unescaped. Writes nothing
 * and returns false if there is none. */
bool sample_selection_write(struct out *out, const struct profile *profile, uint32_t first,
                            uint32_t count, bool callers);
/* The event's name, and that in brackets. The caller frees it. */
char *sample_selection_title(const struct profile *profile, uint32_t event);

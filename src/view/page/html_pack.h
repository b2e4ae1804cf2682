/* A profile's stacks and samples as the columns of numbers that page/data.js reads. */
#pragma once

#include "base/intern.h"
#include "profile/profile.h"

/* As in page/data.js. */
enum html_code_kind {
    HTML_USER,
    HTML_KERNEL,
    HTML_JIT,
    HTML_MARKER,
    HTML_BLOCKED,
    HTML_RUNNABLE,
    HTML_INLINED = 8, /* added to one of the others */
    HTML_SOURCE = 16, /* likewise: a function of an interpreted language */
};

struct html_pack {
    VEC(const struct code_function *) functions; /* the first is NULL, for the root */
    struct map function_numbers;                 /* by id */
    struct interner modules;
    u32_vec sites;   /* the profile's frames that have a line, in the page's order */
    u32_vec threads; /* the task that each was last seen as */
    u32_vec events;  /* those with samples, or else the first */
    uint64_t duration;
    uint32_t slices;
    struct out columns;
};

/* `instructions` gives the number of each listed instruction, by its location's id, and
 * `waits`, unless it is NULL, that of each entry's wait. */
void html_pack_init(struct html_pack *pack, const struct profile *profile, uint32_t shown_event,
                    const struct map *instructions, const uint32_t *waits);
void html_pack_deinit(struct html_pack *pack);

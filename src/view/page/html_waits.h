/* The waits of a wall-time profile, for the web page. */
#pragma once

#include "annotate/source_files.h"
#include "base/json.h"
#include "profile/waits/wait_list.h"

/* The waits of a row that have the same stacks. */
struct html_wait {
    const struct profile_wait *wait; /* NULL for the rest of a row, which has no stacks */
    uint32_t row;
    uint64_t weight;
};

struct html_waits {
    const struct profile *profile;
    struct wait_list list; /* empty if there are none */
    VEC(struct html_wait) waits;
    uint32_t *wait_of_entry; /* an index plus 1, or 0; NULL if there are none */
};

void html_waits_init(struct html_waits *waits, const struct profile *profile);
void html_waits_deinit(struct html_waits *waits);

/* Writes the member "waits" of a JSON object, as page/waits.js describes it. Returns how many lines
 * came with their text, which takes `sources`. That may be NULL. */
size_t html_waits_write(struct json *json, const struct html_waits *waits,
                        struct source_files *sources);

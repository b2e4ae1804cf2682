/* The instructions that always run together with one: nothing branches away between them, and
 * nothing jumps in. A call ends a block, since it may take any time or never return. */
#pragma once

#include "probe/sites/function_code.h"

struct basic_block {
    const struct instruction *first, *last; /* of the function's */
};

/* Around `here`, which is the site's instruction in `code`. In doubt the block is cut short, as is
 * a very long one. */
struct basic_block basic_block_around(struct probe_image *image, struct probe_site *site,
                                      const struct function_code *code,
                                      const struct instruction *here);

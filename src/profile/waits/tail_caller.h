/* A function that ends by unlocking mostly jumps to the unlock, and so is missing from the very
 * stack that should name it. The call that entered it is still there to be read. */
#pragma once

#include "profile/system/locations.h"

/* The function that `call` called directly, if that is not `callee`'s and so must have jumped on:
 * at its last jump to another function. Else NULL. Both are neighbours in a stack. */
const struct code_location *tail_caller_between(struct location_set *locations,
                                                const struct code_location *call,
                                                const struct code_location *callee);

/* Where control goes when the instruction alone does not say. */
#pragma once

#include "base/map.h"
#include "base/sort.h"
#include "probe/sites/function_code.h"

typedef VEC(struct keyed) jump_vec; /* from a jump's address to one of its targets */

/* Appends what the function's jump tables hold, in order of the jumps. It may give a jump more
 * targets than it has, and gives none where the table is not found. */
void jump_tables_read(struct probe_image *image, const struct function_code *code, jump_vec *jumps);
/* A module's jumps to other sections are not linked yet. Gives them their targets. */
void jumps_relocate(struct probe_image *image, struct function_code *code);
/* Adds to a set the addresses after the calls of `function` that are known never to return. */
void noreturn_calls_find(Dwarf_Die *function, struct map *addresses);
/* Whether the code at `address` shows that a call of it never returns. Debug information describes
 * only some calls. */
bool callee_never_returns(struct probe_image *image, uint64_t address);

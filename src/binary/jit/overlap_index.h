/* Ranges of addresses that lie on one another in any number. A range is known by its position in
 * the array that the index was made from. A lookup takes the square of a logarithm at worst. */
#pragma once

#include "base/address_ranges.h"

#define NO_OVERLAP UINT32_MAX

/* A segment tree. Its leaves are the pieces between neighbouring bounds, and each range is listed
 * in the few nodes that together make it up. A zeroed index is empty. */
struct overlap_index {
    VEC(uint64_t) bounds;
    size_t *list_ends; /* in `lists`, by node; the root is 1 */
    uint32_t *lists;   /* each is ascending */
};

void overlap_index_init(struct overlap_index *index, const address_range_vec *ranges);
void overlap_index_deinit(struct overlap_index *index);

/* Of the first `count` ranges, the last that holds `address`; or NO_OVERLAP. */
uint32_t overlap_index_last(const struct overlap_index *index, uint64_t address, size_t count);
/* Of all, the first that does. */
uint32_t overlap_index_first(const struct overlap_index *index, uint64_t address);

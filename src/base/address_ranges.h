/* Ranges of addresses that may overlap, and which of them hold an address. */
#pragma once

#include "base/vec.h"

struct address_range {
    uint64_t start, end;
    uint32_t owner;     /* the caller's */
    uint32_t enclosing; /* the position, plus one, of the last range that is open at `start` */
};
typedef VEC(struct address_range) address_range_vec;

/* Prepares for lookups. */
void address_ranges_sort(address_range_vec *ranges);

/* Steps through the ranges that hold `address`: give NULL first, then the last result. */
const struct address_range *address_ranges_next(const address_range_vec *ranges, uint64_t address,
                                                const struct address_range *previous);
/* Of those, the one with the highest or the lowest owner; or NULL. */
const struct address_range *address_ranges_find(const address_range_vec *ranges, uint64_t address,
                                                bool highest);

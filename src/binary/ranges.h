/* Ranges of addresses that may overlap, and which of them hold an address. */
#pragma once

#include "base/vec.h"

struct range {
    uint64_t start, end;
    uint32_t owner;     /* the caller's */
    uint32_t enclosing; /* the position, plus one, of the last range that is open at `start` */
};
typedef VEC(struct range) range_vec;

/* Prepares for lookups. */
void ranges_sort(range_vec *ranges);

/* Steps through the ranges that hold `address`: give NULL first, then the last result. */
const struct range *ranges_next(const range_vec *ranges, uint64_t address,
                                const struct range *previous);
/* Of those, the one with the highest or the lowest owner; or NULL. */
const struct range *ranges_find(const range_vec *ranges, uint64_t address, bool highest);

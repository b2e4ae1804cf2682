/* Sorting and searching by 64-bit keys, for arrays too large for qsort's calls. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct keyed {
    uint64_t key;
    uint64_t value;
};

/* Stable, ascending, in linear time. */
void sort_keyed(struct keyed *items, size_t count);

/* How many items have a key of at most `key`. Each item starts with its uint64_t key, they are
 * sorted by it, and `stride` is their size. */
static inline size_t count_at_most(const void *items, size_t count, size_t stride, uint64_t key)
{
    size_t low = 0;
    while (count) {
        size_t half = count / 2;
        const void *item = (const char *)items + (low + half) * stride;
        int within = *(const uint64_t *)item <= key;
        low = within ? low + half + 1 : low;
        count = within ? count - half - 1 : half;
    }
    return low;
}

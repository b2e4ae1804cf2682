#include "base/address_ranges.h"

#include "base/sort.h"

void address_ranges_sort(address_range_vec *ranges)
{
    if (!ranges->count)
        return;
    AUTO_FREE struct keyed *order = NEW_ARRAY(struct keyed, ranges->count);
    AUTO_FREE struct address_range *unsorted = ranges->items;
    for (size_t i = 0; i < ranges->count; i++)
        order[i] = (struct keyed){unsorted[i].start, i};
    sort_keyed(order, ranges->count);
    struct address_range *sorted = ranges->items = NEW_ARRAY(struct address_range, ranges->count);
    ranges->capacity = ranges->count;
    for (uint32_t i = 0; i < ranges->count; i++) {
        sorted[i] = unsorted[order[i].value];
        uint32_t open = i;
        while (open && sorted[open - 1].end <= sorted[i].start)
            open = sorted[open - 1].enclosing;
        sorted[i].enclosing = open;
    }
}

const struct address_range *address_ranges_next(const address_range_vec *ranges, uint64_t address,
                                                const struct address_range *previous)
{
    size_t next = previous ? previous->enclosing
                           : count_at_most(ranges->items, ranges->count, sizeof *previous, address);
    while (next && ranges->items[next - 1].end <= address)
        next = ranges->items[next - 1].enclosing;
    return next ? &ranges->items[next - 1] : NULL;
}

const struct address_range *address_ranges_find(const address_range_vec *ranges, uint64_t address,
                                                bool highest)
{
    const struct address_range *best = NULL;
    for (const struct address_range *range = NULL;
         (range = address_ranges_next(ranges, address, range));)
        if (!best || (range->owner > best->owner) == highest)
            best = range;
    return best;
}

#include "binary/ranges.h"

#include "base/sort.h"

void ranges_sort(range_vec *ranges)
{
    if (!ranges->count)
        return;
    AUTO_FREE struct keyed *order = NEW_ARRAY(struct keyed, ranges->count);
    AUTO_FREE struct range *unsorted = ranges->items;
    for (size_t i = 0; i < ranges->count; i++)
        order[i] = (struct keyed){unsorted[i].start, i};
    sort_keyed(order, ranges->count);
    struct range *sorted = ranges->items = NEW_ARRAY(struct range, ranges->count);
    ranges->capacity = ranges->count;
    for (uint32_t i = 0; i < ranges->count; i++) {
        sorted[i] = unsorted[order[i].value];
        uint32_t open = i;
        while (open && sorted[open - 1].end <= sorted[i].start)
            open = sorted[open - 1].enclosing;
        sorted[i].enclosing = open;
    }
}

const struct range *ranges_next(const range_vec *ranges, uint64_t address,
                                const struct range *previous)
{
    size_t next = previous ? previous->enclosing
                           : count_at_most(ranges->items, ranges->count, sizeof *previous, address);
    while (next && ranges->items[next - 1].end <= address)
        next = ranges->items[next - 1].enclosing;
    return next ? &ranges->items[next - 1] : NULL;
}

const struct range *ranges_find(const range_vec *ranges, uint64_t address, bool highest)
{
    const struct range *best = NULL;
    for (const struct range *range = NULL; (range = ranges_next(ranges, address, range));)
        if (!best || (range->owner > best->owner) == highest)
            best = range;
    return best;
}

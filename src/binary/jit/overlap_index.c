#include "binary/jit/overlap_index.h"

#include "base/sort.h"

/* Counts a range in its nodes or, once there are lists, enters it. */
static void enter(struct overlap_index *index, const uint32_t bounds[2], uint32_t position)
{
    size_t low = index->bounds.count + bounds[0], high = index->bounds.count + bounds[1];
    for (; low < high; low = (low + 1) / 2, high /= 2) {
        const size_t nodes[] = {low % 2 ? low : 0, high % 2 ? high - 1 : 0};
        for (size_t i = 0; i < COUNT_OF(nodes); i++) {
            if (nodes[i] && index->lists)
                index->lists[index->list_ends[nodes[i]]] = position;
            index->list_ends[nodes[i]] += nodes[i] != 0;
        }
    }
}

/* Returns the number of each range's start and end among the bounds, for the caller to free. */
static uint32_t *find_bounds(struct overlap_index *index, const address_range_vec *ranges)
{
    size_t count = 2 * ranges->count;
    AUTO_FREE struct keyed *order = NEW_ARRAY(struct keyed, count);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct keyed){i % 2 ? ranges->items[i / 2].end : ranges->items[i / 2].start, i};
    sort_keyed(order, count);
    uint32_t *numbers = NEW_ARRAY(uint32_t, count);
    for (size_t i = 0; i < count; i++) {
        if (!i || order[i].key != order[i - 1].key)
            VEC_PUSH(&index->bounds, order[i].key);
        numbers[order[i].value] = (uint32_t)index->bounds.count - 1;
    }
    return numbers;
}

void overlap_index_init(struct overlap_index *index, const address_range_vec *ranges)
{
    *index = (struct overlap_index){0};
    if (!ranges->count)
        return;
    AUTO_FREE uint32_t *numbers = find_bounds(index, ranges);
    size_t nodes = 2 * index->bounds.count, total = 0;
    index->list_ends = NEW_ARRAY(size_t, nodes);
    for (size_t i = 0; i < ranges->count; i++)
        enter(index, numbers + 2 * i, (uint32_t)i);
    for (size_t node = 0; node < nodes; node++) {
        total += index->list_ends[node];
        index->list_ends[node] = total - index->list_ends[node];
    }
    index->lists = NEW_ARRAY(uint32_t, total);
    for (size_t i = 0; i < ranges->count; i++)
        enter(index, numbers + 2 * i, (uint32_t)i);
}

void overlap_index_deinit(struct overlap_index *index)
{
    VEC_FREE(&index->bounds);
    free(index->list_ends);
    free(index->lists);
}

/* 0 if the address is below all. */
static size_t leaf_at(const struct overlap_index *index, uint64_t address)
{
    size_t below = count_at_most(index->bounds.items, index->bounds.count, sizeof address, address);
    return below ? index->bounds.count + below - 1 : 0;
}

uint32_t overlap_index_last(const struct overlap_index *index, uint64_t address, size_t count)
{
    uint32_t after = 0;
    for (size_t node = leaf_at(index, address); node; node /= 2) {
        size_t first = index->list_ends[node - 1], low = first, high = index->list_ends[node];
        if (low < high && index->lists[high - 1] < count)
            low = high;
        while (low < high) {
            size_t middle = low + (high - low) / 2;
            if (index->lists[middle] < count)
                low = middle + 1;
            else
                high = middle;
        }
        if (low > first)
            after = MAX(after, index->lists[low - 1] + 1);
    }
    return after ? after - 1 : NO_OVERLAP;
}

uint32_t overlap_index_first(const struct overlap_index *index, uint64_t address)
{
    uint32_t first = NO_OVERLAP;
    for (size_t node = leaf_at(index, address); node; node /= 2)
        if (index->list_ends[node - 1] < index->list_ends[node])
            first = MIN(first, index->lists[index->list_ends[node - 1]]);
    return first;
}

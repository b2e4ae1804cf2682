#include "base/sort.h"

#include "base/memory.h"

#include <string.h>

enum {
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
    FEW_ITEMS = 48
};

static void insertion_sort(struct keyed *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct keyed item = items[i];
        size_t place = i;
        for (; place && items[place - 1].key > item.key; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

static void sort_by_digit(const struct keyed *from, struct keyed *to, size_t count, int shift)
{
    size_t starts[DIGITS] = {0}, total = 0;
    for (size_t i = 0; i < count; i++)
        starts[(from[i].key >> shift) % DIGITS]++;
    for (size_t digit = 0; digit < DIGITS; digit++) {
        total += starts[digit];
        starts[digit] = total - starts[digit];
    }
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
}

/* A straggler comes after a greater key, as modules' symbols come after the kernel's. */
static size_t count_stragglers(const struct keyed *items, size_t count)
{
    size_t stragglers = 0;
    uint64_t greatest = 0;
    for (size_t i = 0; i < count && stragglers <= count / 2; i++) {
        stragglers += items[i].key < greatest;
        greatest = MAX(greatest, items[i].key);
    }
    return stragglers;
}

static void sort_stragglers_and_merge(struct keyed *items, size_t count, size_t left)
{
    AUTO_FREE struct keyed *stragglers = xreallocarray(NULL, left, sizeof *stragglers);
    size_t sorted = 1;
    for (size_t i = 1; i < count; i++)
        if (items[i].key < items[sorted - 1].key)
            stragglers[i - sorted] = items[i];
        else
            items[sorted++] = items[i];
    sort_keyed(stragglers, left);
    while (left) {
        bool from_head = sorted && items[sorted - 1].key > stragglers[left - 1].key;
        items[--count] = from_head ? items[--sorted] : stragglers[--left];
    }
}

void sort_keyed(struct keyed *items, size_t count)
{
    if (count <= FEW_ITEMS) {
        insertion_sort(items, count);
        return;
    }
    size_t stragglers = count_stragglers(items, count);
    if (stragglers <= count / 2) {
        if (stragglers)
            sort_stragglers_and_merge(items, count, stragglers);
        return;
    }

    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= items[i].key ^ items[0].key;
    AUTO_FREE struct keyed *spare = xreallocarray(NULL, count, sizeof *spare);
    struct keyed *from = items, *to = spare;
    while (varying) {
        int shift = __builtin_ctzll(varying);
        sort_by_digit(from, to, count, shift);
        varying &= ~((uint64_t)(DIGITS - 1) << shift);
        to = from;
        from = from == items ? spare : items;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
}

/* Disjoint ranges of addresses, each with a value. A tree is never changed: covering a range makes
 * another, which shares all but a few paths with it. NULL is the empty tree. */
#pragma once

#include "base/arena.h"

/* A leaf is one range. A branch parts its ranges at the highest bit in which their starts differ,
 * so nothing is rebalanced and no input makes a path longer than 64. */
struct range_tree {
    uint64_t start; /* the lowest */
    union {
        uint64_t end;   /* of a leaf */
        uint64_t split; /* the start of `above` */
    };
    const struct range_tree *below; /* NULL in a leaf */
    union {
        const void *value;
        const struct range_tree *above;
    };
};

/* What was in the range gives way. The range is not empty. */
const struct range_tree *range_tree_cover(const struct range_tree *tree, uint64_t start,
                                          uint64_t end, const void *value, struct arena *arena);

/* The last range that starts at or before `address`, or NULL. */
static inline const struct range_tree *range_tree_floor(const struct range_tree *tree,
                                                        uint64_t address)
{
    if (!tree || address < tree->start)
        return NULL;
    while (tree->below)
        tree = address < tree->split ? tree->below : tree->above;
    return tree;
}

/* The range before another, or NULL. */
static inline const struct range_tree *range_tree_before(const struct range_tree *tree,
                                                         const struct range_tree *range)
{
    return range->start ? range_tree_floor(tree, range->start - 1) : NULL;
}

/* The first range that starts at or after `address`, or NULL. */
const struct range_tree *range_tree_ceiling(const struct range_tree *tree, uint64_t address);

#include "profile/system/range_tree.h"

static const struct range_tree *leaf_of(uint64_t start, uint64_t end, const void *value,
                                        struct arena *arena)
{
    struct range_tree *leaf = ARENA_NEW(arena, struct range_tree);
    *leaf = (struct range_tree){.start = start, .end = end, .value = value};
    return leaf;
}

static const struct range_tree *join(const struct range_tree *below, const struct range_tree *above,
                                     struct arena *arena)
{
    if (!below || !above)
        return below ? below : above;
    struct range_tree *branch = ARENA_NEW(arena, struct range_tree);
    *branch = (struct range_tree){
        .start = below->start, .split = above->start, .below = below, .above = above};
    return branch;
}

static int differing_bits(uint64_t a, uint64_t b)
{
    return a == b ? 0 : 64 - __builtin_clzll(a ^ b);
}

/* It replaces a range with the same start. */
static const struct range_tree *insert(const struct range_tree *tree, const struct range_tree *leaf,
                                       struct arena *arena)
{
    if (!tree || (!tree->below && tree->start == leaf->start))
        return leaf;
    int spread = tree->below ? differing_bits(tree->start, tree->split) : 0;
    int distance = differing_bits(tree->start, leaf->start);
    if (!tree->below || distance > spread)
        return leaf->start < tree->start ? join(leaf, tree, arena) : join(tree, leaf, arena);
    return distance == spread ? join(tree->below, insert(tree->above, leaf, arena), arena)
                              : join(insert(tree->below, leaf, arena), tree->above, arena);
}

/* Drops the ranges that start from `first` to `last`. None in the tree starts after `limit`. */
static const struct range_tree *erase(const struct range_tree *tree, uint64_t limit, uint64_t first,
                                      uint64_t last, struct arena *arena)
{
    limit = tree->below ? limit : tree->start;
    if (limit < first || tree->start > last)
        return tree;
    if (!tree->below || (tree->start >= first && limit <= last))
        return NULL;
    const struct range_tree *below = erase(tree->below, tree->split - 1, first, last, arena);
    const struct range_tree *above = erase(tree->above, limit, first, last, arena);
    return below == tree->below && above == tree->above ? tree : join(below, above, arena);
}

const struct range_tree *range_tree_cover(const struct range_tree *tree, uint64_t start,
                                          uint64_t end, const void *value, struct arena *arena)
{
    const struct range_tree *first = range_tree_floor(tree, start);
    const struct range_tree *last = range_tree_floor(tree, end - 1);
    if (last && last->start > start)
        tree = erase(tree, UINT64_MAX, start + 1, last->start, arena);
    if (last && last->end > end)
        tree = insert(tree, leaf_of(end, last->end, last->value, arena), arena);
    if (first && first->start < start && first->end > start)
        tree = insert(tree, leaf_of(first->start, start, first->value, arena), arena);
    return insert(tree, leaf_of(start, end, value, arena), arena);
}

const struct range_tree *range_tree_ceiling(const struct range_tree *tree, uint64_t address)
{
    const struct range_tree *next = NULL;
    while (tree && tree->below && tree->start < address) {
        next = address < tree->split ? tree->above : next;
        tree = address < tree->split ? tree->below : tree->above;
    }
    next = tree && tree->start >= address ? tree : next;
    return next ? range_tree_floor(next, next->start) : NULL;
}

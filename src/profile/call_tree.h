/* The call tree under one row of a table. Nodes are worked out only when they are opened, so the
 * cost follows what is shown. */
#pragma once

#include "profile/stacks/branch_history.h"
#include "profile/table.h"

enum call_order {
    CALLERS_FIRST, /* perf's "caller": a node's children are what it called */
    CALLEES_FIRST, /* perf's "callee": a node's children are what called it */
};

struct call_node {
    const struct profile_frame *frame; /* NULL for the tree's root */
    uint64_t weight, samples;          /* of the chains through it */
    uint64_t end_weight, end_samples;  /* of the chains that end at it */
    struct call_node *children;        /* heaviest first; see call_tree_open() */
    size_t child_count;
    const struct branch_totals *branches; /* NULL unless the profile has branch histories */
    struct call_state *state;
};

/* For the table's first event. With `row` NULL, the tree of every stack that the table counts. */
ALLOCATOR struct call_tree *call_tree_create(struct profile_table *table,
                                             const struct table_row *row, enum call_order order);
void call_tree_destroy(struct call_tree *tree);
DEFINE_AUTO(struct call_tree, call_tree_destroy)

struct call_node *call_tree_root(struct call_tree *tree);
/* Fills in the node's children, if that was not done before. */
void call_tree_open(struct call_tree *tree, struct call_node *node);

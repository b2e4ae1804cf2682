/* A call node stands for a set of walks over the table's nodes, all at the same frame. Opening it
 * moves each walk one step and groups them by their new frames.
 *
 * As in perf, a row's own samples show their whole stacks. Where the row is only a caller, the
 * chain starts at the row: its outermost frame going down, or its innermost going up. */
#include "profile/call_tree.h"

#include "base/sort.h"
#include "profile/table_index.h"

enum walk_kind {
    WALK_UP,       /* carries its weight to the root */
    WALK_OWN,      /* goes down to the row's own samples */
    WALK_OTHERS,   /* goes down to the rest, and passes some of the row's own */
    WALK_ALL_DOWN, /* goes down to everything */
};

struct call_walk {
    uint32_t node;
    enum walk_kind kind;
    uint64_t weight, samples;
};

struct call_state {
    const struct call_walk *walks;
    size_t count;
};

struct call_share {
    uint64_t weight, samples;
};

struct call_tree {
    const struct profile_table *table;
    const struct row_node *nodes;
    struct call_node root;
    /* For each node above the row's own samples, their total. */
    struct map own_ids;
    VEC(struct call_share) own;
    VEC(struct call_walk) moved;
    VEC(struct keyed) order;
    struct arena arena;
};

static struct call_share *own_share(const struct call_tree *tree, uint32_t node)
{
    uint64_t id = map_get(&tree->own_ids, node);
    return id ? &tree->own.items[id - 1] : NULL;
}

static void total_own_samples(struct call_tree *tree, uint32_t first)
{
    const struct row_node *nodes = tree->nodes;
    for (uint32_t own = first; own; own = nodes[own].next_in_row) {
        if (nodes[own].frame != NO_ID)
            continue;
        struct call_share share = {nodes[own].weight, nodes[own].samples};
        for (uint32_t node = own; node; node = nodes[node].parent, share = (struct call_share){0}) {
            uint64_t *id = map_at(&tree->own_ids, node);
            if (*id)
                break;
            VEC_PUSH(&tree->order, (struct keyed){node, tree->own.count});
            VEC_PUSH(&tree->own, share);
            *id = tree->own.count;
        }
    }
    sort_keyed(tree->order.items, tree->order.count);
    for (; tree->order.count; tree->order.count--) {
        const struct keyed *last = &VEC_LAST(&tree->order);
        struct call_share *parent = own_share(tree, nodes[last->key].parent);
        if (parent) {
            parent->weight += tree->own.items[last->value].weight;
            parent->samples += tree->own.items[last->value].samples;
        }
    }
}

static struct call_walk walk_down(const struct call_tree *tree, uint32_t node, enum walk_kind kind)
{
    struct call_walk walk = {.node = node,
                             .kind = kind,
                             .weight = tree->nodes[node].weight,
                             .samples = tree->nodes[node].samples};
    if (kind == WALK_ALL_DOWN)
        return walk;
    const struct call_share *own = own_share(tree, node);
    if (kind == WALK_OWN)
        return (struct call_walk){.node = node,
                                  .kind = kind,
                                  .weight = own ? own->weight : 0,
                                  .samples = own ? own->samples : 0};
    if (!own)
        return (struct call_walk){
            .node = node, .kind = WALK_ALL_DOWN, .weight = walk.weight, .samples = walk.samples};
    return (struct call_walk){.node = node,
                              .kind = kind,
                              .weight = walk.weight - own->weight,
                              .samples = walk.samples - own->samples};
}

/* A walk that has left the frames ends at `at`; the others go on to its children. */
static void arrive(struct call_tree *tree, struct call_node *at, struct call_walk walk)
{
    if (!walk.weight && !walk.samples)
        return;
    uint32_t frame = tree->nodes[walk.node].frame;
    if (frame == NO_ID) {
        at->end_weight += walk.weight;
        at->end_samples += walk.samples;
    } else {
        const struct branch_end *end = profile_branch_end(tree->table->profile, frame);
        VEC_PUSH(&tree->order, (struct keyed){end ? end->plain_frame : frame, tree->moved.count});
        VEC_PUSH(&tree->moved, walk);
    }
}

static void step(struct call_tree *tree, struct call_node *at, struct call_walk walk)
{
    const struct row_node *nodes = tree->nodes;
    if (walk.kind == WALK_UP) {
        walk.node = nodes[walk.node].parent;
        arrive(tree, at, walk);
        return;
    }
    for (uint32_t child = nodes[walk.node].first_child; child; child = nodes[child].next_sibling)
        arrive(tree, at, walk_down(tree, child, walk.kind));
}

static int compare_nodes(const void *left, const void *right)
{
    const struct call_node *a = left, *b = right;
    if (a->weight != b->weight)
        return COMPARE(b->weight, a->weight);
    int order =
        strcmp(function_name(a->frame->frame.function), function_name(b->frame->frame.function));
    return order ? order : COMPARE(a->frame->frame.line, b->frame->frame.line);
}

static void total_branches(struct call_tree *tree, struct call_node *node)
{
    struct branch_totals *totals = ARENA_NEW(&tree->arena, struct branch_totals);
    for (size_t i = 0; i < node->state->count; i++) {
        const struct call_walk *walk = &node->state->walks[i];
        const struct branch_end *end =
            profile_branch_end(tree->table->profile, tree->nodes[walk->node].frame);
        if (end)
            branch_totals_add(totals, end, walk->samples);
    }
    node->branches = totals;
}

static void group_into_children(struct call_tree *tree, struct call_node *at)
{
    const struct keyed *order = tree->order.items;
    size_t count = tree->order.count, groups = 0;
    sort_keyed(tree->order.items, count);
    for (size_t i = 0; i < count; i++)
        groups += i == 0 || order[i].key != order[i - 1].key;
    at->children = ARENA_ARRAY(&tree->arena, struct call_node, groups);
    struct call_walk *walks = ARENA_ARRAY(&tree->arena, struct call_walk, count);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || order[i].key != order[i - 1].key) {
            struct call_state *state = ARENA_NEW(&tree->arena, struct call_state);
            state->walks = &walks[i];
            at->children[at->child_count++] = (struct call_node){
                .frame = &tree->table->profile->frames.items[order[i].key], .state = state};
        }
        struct call_node *child = &at->children[at->child_count - 1];
        walks[i] = tree->moved.items[order[i].value];
        child->state->count++;
        child->weight += walks[i].weight;
        child->samples += walks[i].samples;
    }
    for (size_t i = 0; i < groups && tree->table->profile->branch_ends.count; i++)
        total_branches(tree, &at->children[i]);
    if (groups > 1)
        qsort(at->children, groups, sizeof *at->children, compare_nodes);
    tree->order.count = tree->moved.count = 0;
}

void call_tree_open(struct call_tree *tree, struct call_node *node)
{
    if (!node->state)
        return;
    for (size_t i = 0; i < node->state->count; i++)
        step(tree, node, node->state->walks[i]);
    group_into_children(tree, node);
    node->state = NULL;
}

static void start_down(struct call_tree *tree, uint32_t first)
{
    if (tree->own.count)
        step(tree, &tree->root, (struct call_walk){.node = 0, .kind = WALK_OWN});
    for (uint32_t node = first; node; node = tree->nodes[node].next_in_row)
        if (tree->nodes[node].frame != NO_ID && !tree->nodes[node].outer)
            arrive(tree, &tree->root, walk_down(tree, node, WALK_OTHERS));
}

static void start_up_from_entry(struct call_tree *tree, uint32_t entry)
{
    const struct row_node *node = &tree->nodes[entry];
    step(tree, &tree->root,
         (struct call_walk){
             .node = entry, .kind = WALK_UP, .weight = node->weight, .samples = node->samples});
}

static void start_up(struct call_tree *tree, uint32_t first)
{
    /* A frame keeps the samples that no deeper node of the row has. */
    AUTO(map_deinit) struct map walk_ids = {0};
    AUTO_VEC VEC(struct call_walk) walks = {0};
    const struct row_node *nodes = tree->nodes;
    for (uint32_t node = first; node; node = nodes[node].next_in_row) {
        VEC_PUSH(&walks, (struct call_walk){.node = node,
                                            .kind = WALK_UP,
                                            .weight = nodes[node].weight,
                                            .samples = nodes[node].samples});
        *map_at(&walk_ids, node) = walks.count;
    }
    VEC_FOREACH (walk, &walks) {
        const struct row_node *node = &nodes[walk->node];
        if (node->outer) {
            struct call_walk *outer = &walks.items[map_get(&walk_ids, node->outer) - 1];
            outer->weight -= node->weight;
            outer->samples -= node->samples;
        }
    }
    VEC_FOREACH (walk, &walks) {
        if (nodes[walk->node].frame == NO_ID)
            start_up_from_entry(tree, walk->node);
        else
            arrive(tree, &tree->root, *walk);
    }
}

static void start_everywhere(struct call_tree *tree, enum call_order order)
{
    if (order == CALLERS_FIRST) {
        step(tree, &tree->root, (struct call_walk){.node = 0, .kind = WALK_ALL_DOWN});
        return;
    }
    for (uint32_t node = 1; node < tree->table->index->nodes.count; node++)
        if (tree->nodes[node].frame == NO_ID)
            start_up_from_entry(tree, node);
}

static const struct row_node *nodes_of(struct profile_table *table)
{
    LOCK_SCOPE(&table->index->lock);
    if (!table->index->nodes.count)
        table_build_nodes(table);
    return table->index->nodes.items;
}

struct call_tree *call_tree_create(struct profile_table *table, const struct table_row *row,
                                   enum call_order order)
{
    struct call_tree *tree = NEW(struct call_tree);
    tree->table = table;
    tree->nodes = nodes_of(table);
    if (!row) {
        start_everywhere(tree, order);
    } else if (order == CALLERS_FIRST) {
        if (!table->index->whole_stacks)
            total_own_samples(tree, table->index->first_in_row.items[row->id]);
        start_down(tree, table->index->first_in_row.items[row->id]);
    } else {
        start_up(tree, table->index->first_in_row.items[row->id]);
    }

    struct call_node *root = &tree->root;
    group_into_children(tree, root);
    root->weight = root->end_weight;
    root->samples = root->end_samples;
    for (size_t i = 0; i < root->child_count; i++) {
        root->weight += root->children[i].weight;
        root->samples += root->children[i].samples;
    }
    return tree;
}

void call_tree_destroy(struct call_tree *tree)
{
    map_deinit(&tree->own_ids);
    VEC_FREE(&tree->own);
    VEC_FREE(&tree->moved);
    VEC_FREE(&tree->order);
    arena_deinit(&tree->arena);
    free(tree);
}

struct call_node *call_tree_root(struct call_tree *tree)
{
    return &tree->root;
}

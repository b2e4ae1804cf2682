/* Children totals, at the cost of the distinct stacks and not of their depth: weights are summed
 * up the tree, and a row takes the weight of each of its nodes that is not below another of them,
 * so that recursion counts once. */
#include "base/sort.h"
#include "profile/table_index.h"

/* A value that is good only while `context` is the one being built. */
struct stamped {
    uint32_t context, value;
};

struct node_builder {
    struct profile_table *table;
    struct stamped *stack_nodes, *frame_rows;
    uint32_t context, entry_row; /* of the entry that is being added */
    u32_vec path;
    u64_vec weights; /* per node, of each cost after the first */
};

/* The entries that the table counts, ordered by the values of the keys that do not look at code. */
static size_t order_by_context(struct profile_table *table, struct keyed *order)
{
    const struct profile *profile = table->profile;
    AUTO(interner_deinit) struct interner contexts = {0};
    const struct profile_key *last = NULL;
    uint32_t context = 0;
    size_t count = 0;
    for (size_t i = 0; i < profile->entries.count; i++) {
        const struct profile_key *key = &profile->entries.items[i].key;
        if (!table_counts(table, &profile->entries.items[i]))
            continue;
        if (!last || last->task != key->task || last->cpu != key->cpu ||
            last->detail != key->detail) {
            size_t used = 0;
            for (size_t k = 0; k < table->query.key_count; k++)
                if (!sort_key_has(&table->query.keys[k], SORT_BY_CODE))
                    table->index->values[used++] = sort_key_value(
                        &table->query.keys[k], profile, &(struct sort_subject){.key = key});
            context = intern(&contexts, table->index->values, used * sizeof(uint64_t)) + 1;
            last = key;
        }
        order[count++] = (struct keyed){context, i};
    }
    sort_keyed(order, count);
    return count;
}

static uint32_t add_node(struct node_builder *builder, uint32_t parent, uint32_t frame,
                         uint32_t row)
{
    struct table_index *index = builder->table->index;
    uint32_t node = (uint32_t)index->nodes.count;
    VEC_PUSH(&index->nodes,
             (struct row_node){.parent = parent,
                               .first_child = 0,
                               .next_sibling = index->nodes.items[parent].first_child,
                               .frame = frame,
                               .row = row});
    index->nodes.items[parent].first_child = node;
    if (builder->table->cost_count > 1)
        VEC_EXTEND(&builder->weights, builder->table->cost_count - 1);
    return node;
}

static uint32_t row_of_frame(struct node_builder *builder, const struct profile_key *key,
                             uint32_t frame)
{
    if (builder->table->index->whole_stacks)
        return builder->entry_row;
    if (!builder->table->query.children)
        return NO_ID;
    struct stamped *known = &builder->frame_rows[frame];
    if (known->context != builder->context) {
        const struct profile_frame *caller = &builder->table->profile->frames.items[frame];
        struct sort_subject subject = {
            .key = key, .function = caller->frame.function, .caller = caller};
        *known = (struct stamped){builder->context, table_row_of(builder->table, &subject)};
    }
    return known->value;
}

static uint64_t *weight_of(struct node_builder *builder, uint32_t node, size_t column)
{
    size_t others = builder->table->cost_count - 1;
    return column ? &builder->weights.items[node * others + column - 1]
                  : &builder->table->index->nodes.items[node].weight;
}

static void add_entry(struct node_builder *builder, size_t entry_index)
{
    struct table_index *index = builder->table->index;
    const struct profile *profile = builder->table->profile;
    const struct profile_entry *entry = &profile->entries.items[entry_index];
    uint32_t stack = entry->key.stack;
    builder->entry_row = index->entry_rows[entry_index];
    for (; stack != EMPTY_STACK && builder->stack_nodes[stack].context != builder->context;
         stack = profile->stacks.items[stack].caller)
        VEC_PUSH(&builder->path, stack);

    uint32_t node = builder->stack_nodes[stack].value;
    while (builder->path.count) {
        stack = builder->path.items[--builder->path.count];
        uint32_t frame = profile->stacks.items[stack].frame;
        node = add_node(builder, node, frame, row_of_frame(builder, &entry->key, frame));
        builder->stack_nodes[stack] = (struct stamped){builder->context, node};
    }
    node = add_node(builder, node, NO_ID, builder->entry_row);
    uint32_t column = index->columns[entry->key.event];
    *weight_of(builder, node, column) = entry->weight;
    index->nodes.items[node].samples =
        column == table_overhead_at(builder->table) ? entry->samples : 0;
    if (builder->table->query.latency != LATENCY_NONE)
        *weight_of(builder, node, table_latency_column(builder->table, entry)) =
            table_entry_latency(builder->table, entry);
}

static void sum_upwards(struct node_builder *builder)
{
    struct row_node *nodes = builder->table->index->nodes.items;
    for (uint32_t node = (uint32_t)builder->table->index->nodes.count; node-- > 1;) {
        nodes[nodes[node].parent].samples += nodes[node].samples;
        for (size_t i = 0; i < builder->table->cost_count; i++)
            *weight_of(builder, nodes[node].parent, i) += *weight_of(builder, node, i);
    }
}

struct credit_walk {
    struct node_builder *builder;
    uint32_t *innermost; /* by row: its deepest node on the current path */
    uint32_t depth, rows_on_path;
};

static void enter(struct credit_walk *walk, uint32_t at)
{
    struct profile_table *table = walk->builder->table;
    struct row_node *node = &table->index->nodes.items[at];
    walk->depth++;
    if (node->row == NO_ID)
        return;
    node->outer = walk->innermost[node->row];
    walk->innermost[node->row] = at;
    node->next_in_row = table->index->first_in_row.items[node->row];
    table->index->first_in_row.items[node->row] = at;
    if (table->query.children && !node->outer) {
        struct table_row *row = &table->rows.items[node->row];
        row->depth = MIN(row->depth, walk->depth);
        for (size_t i = 0; i < table->cost_count; i++) {
            row->costs[i].children += *weight_of(walk->builder, at, i);
            table->totals[i].children += walk->rows_on_path ? 0 : *weight_of(walk->builder, at, i);
        }
    }
    walk->rows_on_path++;
}

static void leave(struct credit_walk *walk, const struct row_node *node)
{
    walk->depth--;
    if (node->row != NO_ID) {
        walk->innermost[node->row] = node->outer;
        walk->rows_on_path--;
    }
}

static void credit_rows(struct node_builder *builder)
{
    struct profile_table *table = builder->table;
    const struct row_node *nodes = table->index->nodes.items;
    AUTO_FREE uint32_t *innermost = NEW_ARRAY(uint32_t, table->rows.count);
    VEC_EXTEND(&table->index->first_in_row, table->rows.count);
    struct credit_walk walk = {.builder = builder, .innermost = innermost};
    for (uint32_t at = nodes[0].first_child; at;) {
        enter(&walk, at);
        uint32_t next = nodes[at].first_child;
        for (; !next && at; at = nodes[at].parent) {
            leave(&walk, &nodes[at]);
            next = nodes[at].next_sibling;
        }
        at = next;
    }
    /* What passed a filter is then every sample that has a row anywhere on its stack. */
    for (size_t i = 0; i < table->cost_count; i++)
        if (table->query.children && table->query.relative)
            table->totals[i].self = table->totals[i].children;
}

void table_build_nodes(struct profile_table *table)
{
    const struct profile *profile = table->profile;
    AUTO_FREE struct stamped *stack_nodes = NEW_ARRAY(struct stamped, profile->stacks.count);
    AUTO_FREE struct stamped *frame_rows = NEW_ARRAY(struct stamped, profile->frames.count);
    struct node_builder builder = {
        .table = table, .stack_nodes = stack_nodes, .frame_rows = frame_rows};
    VEC_RESERVE(&table->index->nodes, profile->stacks.count + profile->entries.count);
    VEC_PUSH(&table->index->nodes, (struct row_node){.frame = NO_ID, .row = NO_ID});
    VEC_EXTEND(&builder.weights, table->cost_count - 1);

    AUTO_FREE struct keyed *order = xreallocarray(NULL, profile->entries.count, sizeof *order);
    size_t count = order_by_context(table, order);
    for (size_t i = 0; i < count; i++) {
        builder.context = (uint32_t)order[i].key;
        add_entry(&builder, order[i].value);
    }
    sum_upwards(&builder);
    credit_rows(&builder);
    VEC_FREE(&builder.path);
    VEC_FREE(&builder.weights);
}

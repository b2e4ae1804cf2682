/* A local is live if something that matters reads it, and assigning to a live one matters. Marking
 * goes on until nothing changes; then what does not matter is taken out. */
#include "stap/check/checker.h"

struct stap_sweeper {
    struct stap_checker *checker;
    bool removes;
    bool changed;
};

static bool is_loop(const struct stap_node *node)
{
    return node->kind == STAP_NODE_FOR || node->kind == STAP_NODE_FOREACH;
}

static bool matters(struct stap_checker *checker, const struct stap_node *node, bool in_loop)
{
    if (!node || node->kind == STAP_NODE_DEFINED)
        return false;
    if (node->kind == STAP_NODE_RETURN || node->kind == STAP_NODE_NEXT)
        return true;
    if (node->kind == STAP_NODE_BREAK || node->kind == STAP_NODE_CONTINUE)
        return !in_loop;
    /* A script's loop may never end, which its author should hear of. */
    if (is_loop(node) && !stap_is_built_in(node->file))
        return true;
    for (size_t i = 0; i < node->count; i++)
        if ((stap_node_writes(node, i) && node->children[i]->variable->live) ||
            matters(checker, node->children[i], in_loop || is_loop(node)))
            return true;
    return stap_own_traits(checker, node) & STAP_HAS_EFFECT;
}

/* Whether a fetch or one of our functions can do without this operand or argument. */
static bool ignores(const struct stap_node *node, size_t child)
{
    if (node->kind == STAP_NODE_FETCH)
        return !stap_fetch_chooses(node->fetch);
    const struct stap_routine *callee = node->kind == STAP_NODE_CALL ? node->callee : NULL;
    return callee && !callee->shared && !callee->recursive && !callee->overload &&
           stap_is_built_in(callee->function->file) && !callee->locals.items[child]->live;
}

static void visit_needed(struct stap_sweeper *sweeper, struct stap_node *node);

static void visit_statement(struct stap_sweeper *sweeper, struct stap_node **slot)
{
    struct stap_node *node = *slot;
    while (node && node->kind == STAP_NODE_ASSIGN && node->op != STAP_ACCUMULATE &&
           !node->children[0]->variable->global && !node->children[0]->variable->live)
        node = node->children[1];
    if (!matters(sweeper->checker, node, false))
        node = NULL;
    if (sweeper->removes)
        *slot = node;
    if (node)
        visit_needed(sweeper, node);
}

/* Whatever stands in a try may be there to see whether it fails. */
static void visit_tried(struct stap_sweeper *sweeper, struct stap_node *block)
{
    for (size_t i = 0; i < block->count; i++) {
        struct stap_node *node = block->children[i];
        if (node && node->kind < STAP_NODE_BLOCK && node->kind != STAP_NODE_ASSIGN)
            visit_needed(sweeper, node);
        else
            visit_statement(sweeper, &block->children[i]);
    }
}

static void visit_needed(struct stap_sweeper *sweeper, struct stap_node *node)
{
    if (node->variable && !node->variable->global && !node->variable->live)
        node->variable->live = sweeper->changed = true;
    /* From the last, so that one round follows a chain of assignments. */
    for (size_t i = node->count; i--;) {
        struct stap_node *child = node->children[i];
        if (!child)
            continue;
        if (node->kind == STAP_NODE_TRY && i == 0)
            visit_tried(sweeper, child);
        else if (stap_node_has_statement(node, i) || ignores(node, i))
            visit_statement(sweeper, &node->children[i]);
        else if (!stap_node_writes(node, i) || child->count ||
                 (node->kind == STAP_NODE_ASSIGN && node->op != STAP_STORE))
            visit_needed(sweeper, child);
    }
}

void stap_drop_dead_code(struct stap_checker *checker, struct stap_routine *routine)
{
    VEC_FOREACH (local, &routine->locals)
        (*local)->live = checker->options->lists && !routine->function;
    struct stap_sweeper sweeper = {.checker = checker};
    do {
        sweeper.changed = false;
        visit_needed(&sweeper, routine->body);
    } while (sweeper.changed);
    sweeper.removes = true;
    visit_needed(&sweeper, routine->body);
}

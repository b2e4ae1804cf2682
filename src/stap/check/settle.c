#include "stap/check/origin.h"

static bool is_string(const struct stap_node *node)
{
    return node && (node->kind == STAP_NODE_STRING || node->kind == STAP_NODE_PRINT ||
                    (node->kind == STAP_NODE_BINARY && node->op == STAP_CONCATENATE));
}

/* Code that cannot be reached still tells what a variable or a result is meant to be. */
static bool note_strings(const struct stap_node *node, void *routine)
{
    if (node->kind == STAP_NODE_ASSIGN && is_string(node->children[1]))
        node->children[0]->variable->typing.likely_string = true;
    if (node->kind == STAP_NODE_RETURN && is_string(node->children[0]))
        ((struct stap_routine *)routine)->result.likely_string = true;
    return false;
}

static bool may_pass_children_by(const struct stap_node *node)
{
    switch (node->kind) {
    case STAP_NODE_BLOCK:
    case STAP_NODE_IF:
    case STAP_NODE_TERNARY:
    case STAP_NODE_BINARY:
    case STAP_NODE_FOR:
        return true;
    default:
        return false;
    }
}

static bool is_plain(struct stap_checker *checker, const struct stap_node *node)
{
    return !stap_node_contains(node, STAP_NODE_ASSIGN) &&
           !(stap_tree_traits(checker, node) & STAP_HAS_EFFECT);
}

/* Whether only one way is left. A condition with variables stays, so that a mistyped one is told.
 */
static bool is_decided(struct stap_checker *checker, const struct stap_node *node)
{
    return (node->kind == STAP_NODE_IF || node->kind == STAP_NODE_TERNARY) &&
           node->number != STAP_MAY_BE_EITHER && is_plain(checker, node->children[0]) &&
           !stap_node_contains(node->children[0], STAP_NODE_SYMBOL);
}

static struct stap_node *settle(struct stap_checker *checker, struct stap_routine *routine,
                                struct stap_node *node)
{
    if (node->kind == STAP_NODE_DEFINED) {
        node->kind = STAP_NODE_NUMBER;
        node->count = 0;
    }
    for (size_t i = 0; i < node->count; i++) {
        struct stap_node *child = node->children[i];
        if (child && !child->reached && may_pass_children_by(node)) {
            stap_node_any(child, note_strings, routine);
            node->children[i] = NULL;
        } else if (child) {
            node->children[i] = settle(checker, routine, child);
        }
    }
    if (node->kind == STAP_NODE_ENTRY)
        return node->children[0];
    if (is_decided(checker, node))
        return node->children[node->number == STAP_MAY_BE_TRUE ? 1 : 2];
    if (node->fetch) {
        size_t count = 0;
        for (size_t i = 0; i < node->count; i++)
            if (node->children[i] && node->children[i]->kind != STAP_NODE_MEMBER)
                node->children[count++] = node->children[i];
        node->kind = STAP_NODE_FETCH;
        node->count = count;
    }
    return node;
}

void stap_settle_routine(struct stap_checker *checker, struct stap_routine *routine)
{
    settle(checker, routine, routine->body);
    stap_drop_dead_code(checker, routine);
}

struct stap_gathering {
    struct stap_checker *checker;
    struct stap_handler *handler;
};

static void list_read(struct stap_handler *handler, struct stap_read *read)
{
    if (read->kind < STAP_READ_VARIABLE) {
        for (size_t i = 0; !stap_read_is_constant(read) && i < read->operand_count; i++)
            list_read(handler, read->operands[i]);
        return;
    }
    VEC_FOREACH (listed, &handler->reads)
        if (*listed == read)
            return;
    VEC_PUSH(&handler->reads, read);
}

static bool gather(const struct stap_node *node, void *context)
{
    struct stap_gathering *gathering = context;
    for (struct stap_routine *callee = node->callee; callee; callee = callee->overload) {
        if (callee->shared || callee->gathered)
            break;
        callee->gathered = true;
        stap_node_any(callee->body, gather, context);
    }
    const struct stap_fetch *fetch = node->fetch;
    if (fetch && fetch->refusal && !gathering->checker->options->lists)
        stap_checker_fail(gathering->checker, error_new("%s", fetch->refusal));
    for (const struct stap_choice *choice = fetch ? fetch->choices : NULL; choice;
         choice = choice->next) {
        list_read(gathering->handler, choice->read);
        for (size_t i = 0; stap_fetch_chooses(fetch) && i < fetch->operand_count; i++)
            list_read(gathering->handler, choice->operands[i]);
    }
    return gathering->checker->error;
}

void stap_gather_reads(struct stap_checker *checker, struct stap_instance *instance)
{
    struct stap_gathering gathering = {checker, &instance->handler};
    stap_node_any(instance->routine->body, gather, &gathering);
}

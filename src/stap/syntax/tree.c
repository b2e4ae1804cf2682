#include "stap/syntax/tree.h"

const char *const stap_statistic_names[] = {
    [STAP_COUNT] = "@count", [STAP_SUM] = "@sum", [STAP_MIN] = "@min",
    [STAP_MAX] = "@max",     [STAP_AVG] = "@avg", [STAP_VARIANCE] = "@variance",
};

void stap_file_deinit(struct stap_file *file)
{
    VEC_FREE(&file->globals);
    VEC_FREE(&file->functions);
    VEC_FREE(&file->probes);
}

struct stap_node *stap_node_new(struct arena *arena, enum stap_node_kind kind,
                                const struct stap_node *like, size_t count)
{
    struct stap_node *node = arena_alloc(arena, sizeof *node + count * sizeof(void *));
    node->kind = kind;
    node->place = like->place;
    node->file = like->file;
    node->children = (struct stap_node **)(node + 1);
    node->count = count;
    return node;
}

struct stap_node *stap_node_copy(struct arena *arena, const struct stap_node *node)
{
    if (!node)
        return NULL;
    struct stap_node *copy = stap_node_new(arena, node->kind, node, node->count);
    struct stap_node **children = copy->children;
    *copy = *node;
    copy->children = children;
    for (size_t i = 0; i < node->count; i++)
        children[i] = stap_node_copy(arena, node->children[i]);
    return copy;
}

bool stap_node_any(const struct stap_node *node, bool (*test)(const struct stap_node *, void *),
                   void *context)
{
    if (!node)
        return false;
    if (test(node, context))
        return true;
    for (size_t i = 0; i < node->count; i++)
        if (stap_node_any(node->children[i], test, context))
            return true;
    return false;
}

static bool has_kind(const struct stap_node *node, void *kind)
{
    return node->kind == *(enum stap_node_kind *)kind;
}

bool stap_node_contains(const struct stap_node *node, enum stap_node_kind kind)
{
    return stap_node_any(node, has_kind, &kind);
}

bool stap_node_writes(const struct stap_node *node, size_t child)
{
    if (!node->children[child])
        return false;
    switch (node->kind) {
    case STAP_NODE_ASSIGN:
    case STAP_NODE_DELETE:
        return child == 0 && node->children[0]->kind != STAP_NODE_CONTEXT;
    case STAP_NODE_TRY:
        return child == 1;
    case STAP_NODE_FOREACH:
        return child == STAP_FOREACH_VALUE || child >= STAP_FOREACH_KEYS;
    default:
        return false;
    }
}

bool stap_node_is_slice(const struct stap_node *node)
{
    for (size_t i = 0; i < node->count; i++)
        if (!node->children[i])
            return true;
    return false;
}

bool stap_node_has_statement(const struct stap_node *node, size_t child)
{
    switch (node->kind) {
    case STAP_NODE_BLOCK:
        return true;
    case STAP_NODE_IF:
        return child != 0;
    case STAP_NODE_FOR:
        return child != STAP_FOR_CONDITION;
    case STAP_NODE_FOREACH:
        return child == STAP_FOREACH_BODY;
    case STAP_NODE_TRY:
        return child != 1;
    default:
        return false;
    }
}

#include "stap/check/checker.h"

enum {
    TRAITS_KNOWN = 1 << 8 /* since a map cannot hold 0 */
};

/* Functions may call one another, so theirs are the traits of all that can be reached. */
struct stap_trait_search {
    struct stap_checker *checker;
    const struct stap_function *function; /* whose body is being read */
    struct map seen;
    VEC(const struct stap_function *) pending;
    unsigned traits;
};

static bool is_global(const struct stap_trait_search *search, const struct stap_node *node)
{
    return node->variable ? node->variable->global
                          : stap_find_global(search->checker, node, search->function);
}

static unsigned call_traits(struct stap_trait_search *search, const struct stap_node *call)
{
    struct stap_checker *checker = search->checker;
    const struct stap_function *function = stap_find_function(checker, call, NULL);
    if (!function) {
        const struct stap_builtin *builtin = stap_find_builtin(checker, call);
        if (!builtin) /* kept, so as to be reported */
            return STAP_HAS_EFFECT;
        unsigned effect = builtin->has_effect ? STAP_HAS_EFFECT : 0;
        if (builtin->call)
            return effect;
        return effect | STAP_READS_HIT | (call->count ? STAP_READS_MEMORY : 0);
    }
    unsigned traits = 0;
    for (; function; function = stap_find_function(checker, call, function)) {
        uint64_t known = map_get(&checker->traits, (uintptr_t)function);
        traits |= known;
        if (!known && ++*map_at(&search->seen, (uintptr_t)function) == 1)
            VEC_PUSH(&search->pending, function);
        if (!stap_node_contains(function->body, STAP_NODE_NEXT))
            break;
    }
    return traits;
}

static unsigned print_traits(const struct stap_node *node)
{
    unsigned traits = stap_print_gives_string(node) ? 0 : STAP_HAS_EFFECT;
    for (size_t i = 0; node->format && i < node->format->count; i++)
        if (node->format->directives[i].conversion == 'm' ||
            node->format->directives[i].conversion == 'M')
            traits |= STAP_READS_HIT | STAP_READS_MEMORY;
    return traits;
}

static bool add_traits(const struct stap_node *node, void *context)
{
    struct stap_trait_search *search = context;
    for (size_t i = 0; i < node->count; i++)
        if (stap_node_writes(node, i) && is_global(search, node->children[i]))
            search->traits |= STAP_HAS_EFFECT;
    if (node->kind == STAP_NODE_SYMBOL || node->kind == STAP_NODE_ELEMENT) {
        if (is_global(search, node))
            search->traits |= STAP_READS_STATE;
        else if (node->count)
            search->traits |= STAP_READS_HIT | STAP_READS_MEMORY;
    } else if (node->kind == STAP_NODE_CALL) {
        search->traits |= call_traits(search, node);
    } else if (node->kind == STAP_NODE_PRINT) {
        search->traits |= print_traits(node);
    } else if (node->kind == STAP_NODE_MATCH) { /* which matched() can see */
        search->traits |= STAP_HAS_EFFECT;
    } else if (node->kind == STAP_NODE_CONTEXT) {
        search->traits |= STAP_READS_HIT | STAP_READS_MEMORY;
    } else if (node->kind == STAP_NODE_ENTRY || node->kind == STAP_NODE_DEFINED) {
        search->traits |= STAP_READS_HIT;
    }
    return false;
}

static unsigned function_traits(struct stap_checker *checker, const struct stap_function *function)
{
    struct stap_trait_search search = {.checker = checker};
    VEC_PUSH(&search.pending, function);
    while (search.pending.count) {
        search.function = search.pending.items[--search.pending.count];
        stap_node_any(search.function->body, add_traits, &search);
    }
    map_deinit(&search.seen);
    VEC_FREE(&search.pending);
    *map_at(&checker->traits, (uintptr_t)function) = search.traits | TRAITS_KNOWN;
    return search.traits;
}

static unsigned finish(struct stap_trait_search *search)
{
    VEC_FOREACH (function, &search->pending)
        search->traits |= function_traits(search->checker, *function);
    map_deinit(&search->seen);
    VEC_FREE(&search->pending);
    return search->traits;
}

unsigned stap_own_traits(struct stap_checker *checker, const struct stap_node *node)
{
    struct stap_trait_search search = {.checker = checker};
    add_traits(node, &search);
    return finish(&search);
}

unsigned stap_tree_traits(struct stap_checker *checker, const struct stap_node *node)
{
    struct stap_trait_search search = {.checker = checker};
    stap_node_any(node, add_traits, &search);
    return finish(&search);
}

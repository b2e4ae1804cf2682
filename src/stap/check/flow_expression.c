/* Expressions and calls. */
#include "stap/check/flow.h"

typedef VEC(const struct stap_origin *) origin_vec;

static const struct stap_origin *computed(struct stap_flow *flow, const struct stap_node *node)
{
    return stap_origin_unknown(flow->table, STAP_FROM_COMPUTATION, node);
}

static void follow_children(struct stap_flow *flow, struct stap_node *node, origin_vec *origins)
{
    VEC_RESERVE(origins, 1);
    for (size_t i = 0; i < node->count; i++)
        if (node->children[i] && node->children[i]->kind != STAP_NODE_MEMBER)
            VEC_PUSH(origins, stap_follow_expression(flow, node->children[i]));
}

/* The routine that a call is to have for a function. */
static struct stap_routine *routine_for(struct stap_flow *flow, const struct stap_node *call,
                                        const struct stap_function *function, bool *is_new)
{
    struct stap_checker *checker = flow->table->checker;
    bool shared = !(stap_own_traits(checker, call) & STAP_READS_HIT);
    struct stap_routine *routine =
        shared ? map_get_pointer(&checker->routines, (uintptr_t)function) : NULL;
    for (const struct stap_flow *outer = flow; outer && !routine; outer = outer->caller)
        if (outer->routine->function == function && !outer->routine->shared)
            routine = outer->routine;
    *is_new = !routine;
    if (routine)
        return routine;
    stap_checker_use(checker, function->file);
    routine = stap_routine_create(checker, function, function->body);
    routine->shared = shared;
    flow->follower->copies += !shared;
    if (shared)
        map_set_pointer(&checker->routines, (uintptr_t)function, routine);
    return routine;
}

/* Follows the routine in `slot`, which is filled first if need be, and those that it passes on to.
 */
static const struct stap_origin *
follow_overloads(struct stap_flow *flow, const struct stap_node *call, struct stap_routine **slot,
                 const struct stap_function *function, const struct stap_origin *const *arguments)
{
    bool is_new = false;
    if (!*slot)
        *slot = routine_for(flow, call, function, &is_new);
    struct stap_routine *routine = *slot;
    if (routine->active) {
        routine->recursive = true;
        return stap_origin_unknown(flow->table, STAP_FROM_RECURSION, call);
    }
    /* A shared routine must be right for any arguments. Known ones only sharpen its result. */
    bool for_any = routine->shared && is_new,
         for_these = arguments && (!routine->shared || stap_flow_can_afford(flow));
    const struct stap_origin *result = computed(flow, call);
    for (int pass = 0; pass < 2; pass++) {
        if (pass ? !for_these && routine->shared : !for_any)
            continue;
        const struct stap_origin *const *given = pass ? arguments : NULL;
        struct stap_flow inner = {
            .follower = flow->follower, .table = flow->table, .routine = routine, .caller = flow};
        stap_follow_routine(&inner, given);
        if (routine->recursive && !routine->shared && given) {
            given = NULL;
            stap_follow_routine(&inner, NULL);
        }
        const struct stap_function *later =
            inner.passes_on ? stap_find_function(flow->table->checker, call, routine->function)
                            : NULL;
        if (later && stap_flow_enter(flow, (struct stap_node *)call)) {
            routine->active = true;
            inner.result = stap_origin_join(
                flow->table, inner.result,
                follow_overloads(&inner, call, &routine->overload, later, given), call);
            routine->active = false;
            flow->follower->depth--;
        }
        if (inner.passes_on && !later)
            inner.result = stap_origin_join(flow->table, inner.result,
                                            stap_origin_number(flow->table, 0), call);
        if (pass && inner.result)
            result = inner.result;
    }
    return result;
}

static const struct stap_origin *follow_call(struct stap_flow *flow, struct stap_node *call)
{
    struct stap_checker *checker = flow->table->checker;
    AUTO_VEC origin_vec arguments = {0};
    follow_children(flow, call, &arguments);
    const struct stap_function *function = NULL;
    if (!call->callee && !call->builtin) {
        function = stap_find_function(checker, call, NULL);
        call->builtin = function ? NULL : stap_find_builtin(checker, call);
        if (!function && !call->builtin)
            stap_checker_fail(checker, stap_unknown_function(checker, call));
    }
    /* A settled routine may have dropped arguments that its callee ignores. */
    if (checker->error || arguments.count != call->count || (call->builtin && call->builtin->call))
        return computed(flow, call);
    struct stap_fetch_context *context = &flow->follower->context;
    if (call->builtin)
        return stap_fetch_node(flow->table, context, call, arguments.items, arguments.count);
    const struct stap_node *outer = context->call;
    if (!stap_is_built_in(call->file))
        context->call = call;
    const struct stap_origin *result =
        follow_overloads(flow, call, &call->callee, function, arguments.items);
    context->call = outer;
    return result;
}

static const struct stap_origin *follow_logic(struct stap_flow *flow, struct stap_node *node)
{
    unsigned deciding = node->op == STAP_AND ? STAP_MAY_BE_FALSE : STAP_MAY_BE_TRUE;
    unsigned left = stap_origin_truth(stap_follow_expression(flow, node->children[0]));
    unsigned truth = left & deciding;
    if (left != deciding && node->children[1]) {
        stap_flow_state skipped = truth ? stap_flow_copy(flow, flow->state) : NULL;
        truth |= stap_origin_truth(stap_follow_expression(flow, node->children[1]));
        stap_flow_merge(flow, &flow->state, skipped, node);
    }
    return stap_origin_boolean(flow->table, truth);
}

static const struct stap_origin *follow_assignment(struct stap_flow *flow, struct stap_node *node)
{
    struct stap_node *target = node->children[0];
    stap_follow_expression(flow, target);
    const struct stap_origin *value = stap_follow_expression(flow, node->children[1]);
    const struct stap_origin *old = stap_origin_unknown(flow->table, STAP_FROM_GLOBAL, target);
    if (!target->variable->global)
        old = flow->state[target->variable->index];
    if (node->op != STAP_STORE && node->op != STAP_ACCUMULATE)
        value = stap_origin_operate(flow->table, node, old, value);
    stap_flow_assign(flow, target, value);
    return node->postfix ? old : value;
}

static bool refuse_local(const struct stap_node *node, void *checker)
{
    bool is_local = node->variable && !node->variable->global;
    if (is_local)
        stap_checker_fail(
            checker,
            STAP_ERROR(node->place,
                       "@entry cannot use '%s', which belongs to the handler of the return",
                       node->name));
    return is_local;
}

static const struct stap_origin *follow_entry(struct stap_flow *flow, struct stap_node *node)
{
    struct stap_checker *checker = flow->table->checker;
    struct stap_fetch_context *context = &flow->follower->context;
    stap_node_any(node, refuse_local, checker);
    if (!checker->options->lists &&
        stap_tree_traits(checker, node) & (STAP_HAS_EFFECT | STAP_READS_STATE))
        stap_checker_fail(
            checker, STAP_ERROR(node->place,
                                "an @entry that uses globals must stand in the handler itself"));
    bool outer = context->at_entry;
    context->at_entry = true;
    const struct stap_origin *inner = stap_follow_expression(flow, node->children[0]),
                             *result = NULL;
    context->at_entry = outer;
    for (size_t i = 0; i < inner->count; i++) {
        const struct error *error;
        struct stap_read *read = stap_read_at_entry(flow->table, inner->reads[i], &error);
        if (!read)
            return stap_origin_unknown(flow->table, STAP_FROM_REFUSAL, node);
        result = stap_origin_join(flow->table, result, stap_origin_of(flow->table, read), node);
    }
    return result ? result : inner;
}

static const struct stap_origin *follow_defined(struct stap_flow *flow, struct stap_node *node)
{
    const struct stap_variable *variable = node->children[0]->variable;
    bool undefined = variable && !variable->global && !variable->assigned;
    bool **flag = &flow->follower->context.undefined, *outer = *flag;
    stap_flow_state before = stap_flow_copy(flow, flow->state);
    *flag = &undefined;
    stap_follow_expression(flow, node->children[0]);
    *flag = outer;
    free(flow->state);
    flow->state = before;
    node->number = !undefined;
    return stap_origin_number(flow->table, node->number);
}

static const struct stap_origin *follow_plain(struct stap_flow *flow, struct stap_node *node)
{
    AUTO_VEC origin_vec origins = {0};
    follow_children(flow, node, &origins);
    switch (node->kind) {
    case STAP_NODE_NUMBER:
        return stap_origin_number(flow->table, node->number);
    case STAP_NODE_STRING:
        return stap_origin_string(flow->table, node->text);
    case STAP_NODE_SYMBOL:
    case STAP_NODE_ELEMENT:
        if (!node->variable->global)
            return flow->state[node->variable->index];
        stap_checker_use(flow->table->checker, node->variable->global->file);
        return stap_origin_unknown(flow->table, STAP_FROM_GLOBAL, node);
    case STAP_NODE_UNARY:
    case STAP_NODE_BINARY:
        BUG_UNLESS(origins.count);
        return stap_origin_operate(flow->table, node, origins.items[0],
                                   origins.count > 1 ? origins.items[1] : NULL);
    case STAP_NODE_IN:
    case STAP_NODE_MATCH:
        return stap_origin_boolean(flow->table, STAP_MAY_BE_EITHER);
    case STAP_NODE_CONTEXT:
        return stap_fetch_node(flow->table, &flow->follower->context, node, origins.items,
                               origins.count);
    default:
        return computed(flow, node);
    }
}

const struct stap_origin *stap_follow_expression(struct stap_flow *flow, struct stap_node *node)
{
    if (!node)
        return NULL;
    if (!stap_flow_enter(flow, node))
        return computed(flow, node);
    const struct stap_origin *origin;
    if (node->kind == STAP_NODE_BINARY && (node->op == STAP_AND || node->op == STAP_OR))
        origin = follow_logic(flow, node);
    else if (node->kind == STAP_NODE_TERNARY)
        origin = stap_follow_branches(flow, node);
    else if (node->kind == STAP_NODE_ASSIGN)
        origin = follow_assignment(flow, node);
    else if (node->kind == STAP_NODE_CALL)
        origin = follow_call(flow, node);
    else if (node->kind == STAP_NODE_ENTRY)
        origin = follow_entry(flow, node);
    else if (node->kind == STAP_NODE_DEFINED)
        origin = follow_defined(flow, node);
    else
        origin = follow_plain(flow, node);
    flow->follower->depth--;
    return origin ? origin : computed(flow, node);
}

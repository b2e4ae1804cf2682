/* Statements. A loop that reads memory is unrolled as long as it can be seen to go on, so that one
 * with a constant bound gives a list of reads. What any other loop assigns is unknown. */
#include "stap/check/flow.h"

enum {
    DEEPEST_FLOW = 4000,
    MOST_COPIES = 10000,
    OPTIONAL_WORK = 1 << 18,
    MOST_WORK = 1 << 24
};

bool stap_flow_can_afford(const struct stap_flow *flow)
{
    return flow->follower->work < OPTIONAL_WORK && !flow->table->checker->error;
}

bool stap_flow_enter(struct stap_flow *flow, struct stap_node *node)
{
    struct stap_checker *checker = flow->table->checker;
    if (!checker->error &&
        (++flow->follower->work > MOST_WORK || flow->follower->copies > MOST_COPIES ||
         flow->follower->depth > DEEPEST_FLOW))
        stap_checker_fail(
            checker,
            STAP_ERROR(node->place,
                       "the handler is too large, or its calls nest too deeply, to be checked"));
    if (checker->error)
        return false;
    node->reached = true;
    flow->follower->depth++;
    return true;
}

stap_flow_state stap_flow_copy(struct stap_flow *flow, stap_flow_state state)
{
    flow->follower->work += flow->routine->locals.count / 16;
    return state ? xmemdup(state, (flow->routine->locals.count + 1) * sizeof(void *)) : NULL;
}

void stap_flow_merge(struct stap_flow *flow, stap_flow_state *into, stap_flow_state from,
                     const struct stap_node *at)
{
    if (!*into) {
        *into = from;
        return;
    }
    for (size_t i = 0; from && i < flow->routine->locals.count; i++)
        (*into)[i] = stap_origin_join(flow->table, (*into)[i], from[i], at);
    free(from);
}

void stap_flow_assign(struct stap_flow *flow, const struct stap_node *target,
                      const struct stap_origin *origin)
{
    const struct stap_variable *variable = target->variable;
    if (variable->global) {
        stap_checker_use(flow->table->checker, variable->global->file);
        return;
    }
    flow->state[variable->index] = origin;
    if (flow->caught)
        (*flow->caught)[variable->index] =
            stap_origin_join(flow->table, (*flow->caught)[variable->index], origin, target);
}

const struct stap_origin *stap_follow_branches(struct stap_flow *flow, struct stap_node *node)
{
    unsigned truth = stap_origin_truth(stap_follow_expression(flow, node->children[0]));
    node->number |= truth;
    AUTO_FREE stap_flow_state before = STEAL(flow->state);
    stap_flow_state after = NULL;
    const struct stap_origin *result = NULL;
    for (size_t i = 1; i <= 2; i++) {
        if (!(truth & (i == 1 ? STAP_MAY_BE_TRUE : STAP_MAY_BE_FALSE)))
            continue;
        flow->state = stap_flow_copy(flow, before);
        if (node->kind == STAP_NODE_IF)
            stap_follow_statement(flow, node->children[i]);
        else
            result = stap_origin_join(flow->table, result,
                                      stap_follow_expression(flow, node->children[i]), node);
        stap_flow_merge(flow, &after, STEAL(flow->state), node);
    }
    flow->state = after;
    return result;
}

struct stap_forgetting {
    struct stap_flow *flow;
    const struct stap_origin *unknown;
};

static bool forget_written(const struct stap_node *node, void *context)
{
    const struct stap_forgetting *forgetting = context;
    forgetting->flow->follower->work++;
    for (size_t i = 0; i < node->count; i++)
        if (stap_node_writes(node, i) && !node->children[i]->variable->global)
            stap_flow_assign(forgetting->flow, node->children[i], forgetting->unknown);
    return false;
}

static void follow_round(struct stap_flow *flow, struct stap_node *loop)
{
    bool is_for = loop->kind == STAP_NODE_FOR;
    unsigned truth = is_for ? STAP_MAY_BE_TRUE : STAP_MAY_BE_EITHER;
    if (is_for && loop->children[STAP_FOR_CONDITION])
        truth = stap_origin_truth(stap_follow_expression(flow, loop->children[STAP_FOR_CONDITION]));
    if (truth & STAP_MAY_BE_FALSE)
        stap_flow_merge(flow, flow->breaks, stap_flow_copy(flow, flow->state), loop);
    if (!(truth & STAP_MAY_BE_TRUE)) {
        free(STEAL(flow->state));
        return;
    }
    for (size_t i = STAP_FOREACH_VALUE; !is_for && i < loop->count; i++)
        if (stap_node_writes(loop, i))
            stap_flow_assign(flow, loop->children[i],
                             stap_origin_unknown(flow->table, STAP_FROM_GLOBAL,
                                                 loop->children[STAP_FOREACH_OVER]));
    stap_follow_statement(flow,
                          loop->children[is_for ? (int)STAP_FOR_BODY : (int)STAP_FOREACH_BODY]);
    stap_flow_merge(flow, &flow->state, STEAL(*flow->continues), loop);
    if (is_for)
        stap_follow_statement(flow, loop->children[STAP_FOR_STEP]);
}

static void follow_loop(struct stap_flow *flow, struct stap_node *loop)
{
    bool is_for = loop->kind == STAP_NODE_FOR;
    if (is_for) {
        stap_follow_statement(flow, loop->children[STAP_FOR_START]);
    } else {
        stap_follow_statement(flow, loop->children[STAP_FOREACH_OVER]);
        stap_follow_statement(flow, loop->children[STAP_FOREACH_LIMIT]);
    }
    stap_flow_state breaks = NULL, continues = NULL;
    stap_flow_state *outer_breaks = flow->breaks, *outer_continues = flow->continues;
    flow->breaks = &breaks;
    flow->continues = &continues;
    if (is_for && stap_flow_can_afford(flow) &&
        (stap_tree_traits(flow->table->checker, loop) & STAP_READS_MEMORY))
        for (int round = 0; round <= STAP_MOST_CHOICES && flow->state && stap_flow_can_afford(flow);
             round++)
            follow_round(flow, loop);
    if (flow->state) {
        struct stap_forgetting forgetting = {
            flow, stap_origin_unknown(flow->table, STAP_FROM_LOOP, loop)};
        for (size_t i = 1; i < loop->count; i++)
            stap_node_any(loop->children[i], forget_written, &forgetting);
        forget_written(loop, &forgetting);
        follow_round(flow, loop);
    }
    free(flow->state);
    flow->state = breaks;
    flow->breaks = outer_breaks;
    flow->continues = outer_continues;
}

static void follow_try(struct stap_flow *flow, struct stap_node *node)
{
    stap_flow_state caught = stap_flow_copy(flow, flow->state), *outer = flow->caught;
    flow->caught = &caught;
    stap_follow_statement(flow, node->children[0]);
    flow->caught = outer;
    if (outer)
        stap_flow_merge(flow, outer, stap_flow_copy(flow, caught), node);
    stap_flow_state passed = flow->state;
    flow->state = caught;
    if (node->children[1])
        stap_flow_assign(flow, node->children[1],
                         stap_origin_unknown(flow->table, STAP_FROM_COMPUTATION, node));
    stap_follow_statement(flow, node->children[2]);
    stap_flow_merge(flow, &flow->state, passed, node);
}

static void leave(struct stap_flow *flow, struct stap_node *value, const struct stap_node *at)
{
    const struct stap_origin *result =
        value ? stap_follow_expression(flow, value) : stap_origin_number(flow->table, 0);
    flow->result = stap_origin_join(flow->table, flow->result, result, at);
    free(STEAL(flow->state));
}

void stap_follow_statement(struct stap_flow *flow, struct stap_node *node)
{
    if (!node || !flow->state || !stap_flow_enter(flow, node))
        return;
    switch (node->kind) {
    case STAP_NODE_BLOCK:
        for (size_t i = 0; i < node->count; i++)
            stap_follow_statement(flow, node->children[i]);
        break;
    case STAP_NODE_IF:
        stap_follow_branches(flow, node);
        break;
    case STAP_NODE_FOR:
    case STAP_NODE_FOREACH:
        follow_loop(flow, node);
        break;
    case STAP_NODE_TRY:
        follow_try(flow, node);
        break;
    case STAP_NODE_DELETE:
        stap_follow_expression(flow, node->children[0]);
        stap_flow_assign(flow, node->children[0], stap_origin_number(flow->table, 0));
        break;
    case STAP_NODE_RETURN:
        leave(flow, node->children[0], node);
        break;
    case STAP_NODE_BREAK:
    case STAP_NODE_CONTINUE:
        stap_flow_merge(flow, node->kind == STAP_NODE_BREAK ? flow->breaks : flow->continues,
                        STEAL(flow->state), node);
        break;
    case STAP_NODE_NEXT:
        flow->passes_on = true;
        free(STEAL(flow->state));
        break;
    default:
        stap_follow_expression(flow, node);
    }
    flow->follower->depth--;
}

const struct stap_origin *stap_follow_routine(struct stap_flow *flow,
                                              const struct stap_origin *const *arguments)
{
    struct stap_routine *routine = flow->routine;
    size_t parameters = routine->function ? routine->function->parameter_count : 0;
    const struct stap_origin *zero = stap_origin_number(flow->table, 0);
    const struct stap_origin *unknown =
        stap_origin_unknown(flow->table, STAP_FROM_RECURSION, routine->body);
    flow->state = NEW_ARRAY(const struct stap_origin *, routine->locals.count + 1);
    for (size_t i = 0; i < routine->locals.count; i++) {
        if (i < parameters)
            flow->state[i] = arguments ? arguments[i] : unknown;
        else
            flow->state[i] = zero;
    }
    routine->active = true;
    stap_follow_statement(flow, routine->body);
    routine->active = false;
    if (flow->state)
        leave(flow, NULL, routine->body);
    return flow->result;
}

void stap_follow_handler(struct stap_checker *checker, struct stap_instance *instance)
{
    struct stap_follower follower = {.table = {.checker = checker, .instance = instance}};
    struct stap_flow flow = {
        .follower = &follower, .table = &follower.table, .routine = instance->routine};
    stap_follow_routine(&flow, NULL);
    stap_read_table_deinit(&follower.table);
}

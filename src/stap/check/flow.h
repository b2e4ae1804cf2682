/* Follows a handler through its branches, loops and calls with origins in place of values. */
#pragma once

#include "stap/check/origin.h"

/* The origins of a routine's locals at some point. It is NULL if nothing gets there. */
typedef const struct stap_origin **stap_flow_state;

/* What holds for a whole handler. */
struct stap_follower {
    struct stap_read_table table;
    struct stap_fetch_context context;
    size_t work;
    size_t copies; /* of functions */
    int depth;
};

/* One call of a routine. */
struct stap_flow {
    struct stap_follower *follower;
    struct stap_read_table *table;
    struct stap_routine *routine;
    const struct stap_flow *caller;
    stap_flow_state state;
    stap_flow_state *breaks, *continues; /* of the innermost loop */
    stap_flow_state *caught;             /* all that the innermost try has seen; or NULL */
    const struct stap_origin *result;
    bool passes_on; /* by `next` */
};

/* Whether there is still time for work that only sharpens the result. */
bool stap_flow_can_afford(const struct stap_flow *flow);
/* Counts a step, and goes one level deeper, which `depth--` undoes. False after a failure. */
bool stap_flow_enter(struct stap_flow *flow, struct stap_node *node);
stap_flow_state stap_flow_copy(struct stap_flow *flow, stap_flow_state state);
/* Frees `from`. */
void stap_flow_merge(struct stap_flow *flow, stap_flow_state *into, stap_flow_state from,
                     const struct stap_node *at);
void stap_flow_assign(struct stap_flow *flow, const struct stap_node *target,
                      const struct stap_origin *origin);

/* `arguments` is NULL if nothing is known of them. Returns NULL if it gives no value. */
const struct stap_origin *stap_follow_routine(struct stap_flow *flow,
                                              const struct stap_origin *const *arguments);
void stap_follow_statement(struct stap_flow *flow, struct stap_node *node);
const struct stap_origin *stap_follow_expression(struct stap_flow *flow, struct stap_node *node);
/* An if or a ?:, which notes in `number` the ways that it can go. */
const struct stap_origin *stap_follow_branches(struct stap_flow *flow, struct stap_node *node);

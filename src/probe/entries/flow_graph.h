/* A function's instructions as a graph: where control can go from each, and where it can come from.
 * A node is an index into the instructions. Jump tables are read, and a call of a function that
 * never returns leads nowhere. */
#pragma once

#include "probe/sites/function_code.h"

struct flow_edge {
    uint32_t from, to;
    bool falls; /* `to` is simply the next instruction */
};

struct flow_graph {
    struct function_code code;
    /* The node after the last instruction. It leads to the entry and to the code that no known jump
     * reaches, such as landing pads, and all that leaves the function leads to it. */
    uint32_t outside;
    uint32_t entry_edge;
    VEC(struct flow_edge) edges; /* by `from` */
    uint32_t *first_out;         /* by node, an index into `edges` */
    uint32_t *incoming;          /* indexes into `edges`, by `to` */
    uint32_t *first_in;          /* by node, an index into `incoming` */
};

/* Of the function that holds the site. False, with an empty graph, if its code is not at hand. */
MUST_USE bool flow_graph_init(struct flow_graph *graph, struct probe_image *image,
                              struct probe_site *site);
void flow_graph_deinit(struct flow_graph *graph);

/* `outside` if no instruction starts there. */
uint32_t flow_node_at(const struct flow_graph *graph, uint64_t address);

static inline const struct instruction *flow_instruction(const struct flow_graph *graph,
                                                         uint32_t node)
{
    return &graph->code.instructions.items[node];
}

/* `edge` is each index into `edges` in turn. */
#define FLOW_FOREACH_OUT(edge, graph, node)                                                        \
    for (uint32_t edge = (graph)->first_out[node]; (edge) < (graph)->first_out[(node) + 1];        \
         (edge)++)
#define FLOW_FOREACH_IN(edge, graph, node)                                                         \
    for (uint32_t at_##edge = (graph)->first_in[node], edge;                                       \
         at_##edge < (graph)->first_in[(node) + 1] && ((edge) = (graph)->incoming[at_##edge], 1);  \
         at_##edge++)

static inline uint32_t flow_count_out(const struct flow_graph *graph, uint32_t node)
{
    return graph->first_out[node + 1] - graph->first_out[node];
}

static inline uint32_t flow_count_in(const struct flow_graph *graph, uint32_t node)
{
    return graph->first_in[node + 1] - graph->first_in[node];
}

/* Whether the instruction before the node runs on into it. */
bool flow_is_fallen_into(const struct flow_graph *graph, uint32_t node);

/* A natural loop: the nodes that can reach one of its head's back edges without passing the head.
 */
struct flow_loop {
    uint32_t back_edge;
    u32_vec nodes;
};
typedef VEC(struct flow_loop) flow_loop_vec;

/* One for each back edge. */
void flow_loops_find(const struct flow_graph *graph, flow_loop_vec *loops);
void flow_loops_deinit(flow_loop_vec *loops);

#include "probe/entries/edge_counters.h"

enum {
    MOST_ROUNDS = 8, /* of moving further on */
};

struct chooser {
    const struct flow_graph *graph;
    bool in_kernel;
    bool *taken;  /* by node */
    uint32_t nth; /* the calls are counted in layers, of at most one on an edge */
    uint32_t
        *owed; /* by edge that is still to be counted: the node where its calls begin, plus 1 */
    edge_counter_vec *counters;
};

static bool owes_all_in(const struct flow_graph *graph, const uint32_t *owed, uint32_t node)
{
    FLOW_FOREACH_IN (edge, graph, node) {
        if (!owed[edge])
            return false;
    }
    return node != graph->outside;
}

static bool owes_all_out(const struct flow_graph *graph, const uint32_t *owed, uint32_t node)
{
    FLOW_FOREACH_OUT (edge, graph, node) {
        if (!owed[edge])
            return false;
    }
    return node != graph->outside;
}

/* The kernel turns some of its no-ops into jumps. */
static bool is_free(const struct chooser *chooser, uint32_t node)
{
    return !chooser->taken[node] &&
           !(chooser->in_kernel && flow_instruction(chooser->graph, node)->kind == INSTRUCTION_NOP);
}

/* The nearest free node that always runs with `node`, or `outside`. */
static uint32_t free_beside(const struct chooser *chooser, uint32_t node)
{
    const struct flow_graph *graph = chooser->graph;
    for (uint32_t at = node; flow_count_out(graph, at) == 1;) {
        struct flow_edge edge = graph->edges.items[graph->first_out[at]];
        if (!edge.falls || flow_count_in(graph, edge.to) != 1 ||
            flow_instruction(graph, at)->kind == INSTRUCTION_CALL)
            break;
        if (is_free(chooser, at = edge.to))
            return at;
    }
    for (uint32_t at = node; flow_count_in(graph, at) == 1;) {
        struct flow_edge edge = graph->edges.items[graph->incoming[graph->first_in[at]]];
        if (!edge.falls || flow_count_out(graph, edge.from) != 1)
            break;
        if (is_free(chooser, at = edge.from))
            return at;
    }
    return graph->outside;
}

static bool add_counter(struct chooser *chooser, uint32_t start, uint32_t node)
{
    const struct flow_graph *graph = chooser->graph;
    if (node == start ? chooser->taken[node] : !is_free(chooser, node))
        node = free_beside(chooser, node);
    if (node == graph->outside)
        return false;
    bool precedes = false;
    FLOW_FOREACH_OUT (edge, graph, node) {
        precedes |= node != start && graph->edges.items[edge].to == start;
    }
    chooser->taken[node] = true;
    VEC_PUSH(chooser->counters,
             (struct edge_counter){
                 .start = start, .nth = chooser->nth, .node = node, .precedes = precedes});
    return true;
}

static bool count_at_head(struct chooser *chooser, uint32_t index)
{
    uint32_t node = chooser->graph->edges.items[index].to;
    if (!owes_all_in(chooser->graph, chooser->owed, node) ||
        !add_counter(chooser, chooser->owed[index] - 1, node))
        return false;
    FLOW_FOREACH_IN (edge, chooser->graph, node) {
        chooser->owed[edge] = 0;
    }
    return true;
}

static bool count_at_tail(struct chooser *chooser, uint32_t index)
{
    uint32_t node = chooser->graph->edges.items[index].from;
    if (!owes_all_out(chooser->graph, chooser->owed, node) ||
        !add_counter(chooser, chooser->owed[index] - 1, node))
        return false;
    FLOW_FOREACH_OUT (edge, chooser->graph, node) {
        chooser->owed[edge] = 0;
    }
    return true;
}

/* Owes the edges out of the part of the graph that leads to `node`, instead of those into it. It
 * fails if the part can be entered in another way, or holds a call, which may not return. */
static bool move_on(const struct flow_graph *graph, uint32_t *owed, uint32_t node)
{
    AUTO_FREE uint32_t *starts = NEW_ARRAY(uint32_t, graph->outside + 1);
    AUTO_FREE bool *within = NEW_ARRAY(bool, graph->outside + 1);
    AUTO_VEC u32_vec part = {0};
    VEC_PUSH(&part, node);
    within[node] = true;
    uint32_t any_start = 0;
    for (size_t i = 0; i < part.count; i++) {
        uint32_t at = part.items[i];
        if (at == graph->outside ||
            (at != node && flow_instruction(graph, at)->kind == INSTRUCTION_CALL))
            return false;
        FLOW_FOREACH_IN (edge, graph, at) {
            uint32_t from = graph->edges.items[edge].from;
            if (owed[edge] && starts[at] != at + 1)
                starts[at] = owed[edge];
            if (!owed[edge] && !within[from]) {
                within[from] = true;
                VEC_PUSH(&part, from);
            }
        }
        any_start = any_start ? any_start : starts[at];
    }
    bool leaves = false;
    VEC_FOREACH (at, &part) {
        FLOW_FOREACH_OUT (edge, graph, *at) {
            bool stays = within[graph->edges.items[edge].to];
            if (owed[edge])
                return false;
            leaves |= !stays;
        }
    }
    VEC_FOREACH (at, &part) {
        FLOW_FOREACH_IN (edge, graph, *at) {
            owed[edge] = 0;
        }
        FLOW_FOREACH_OUT (edge, graph, *at) {
            if (!within[graph->edges.items[edge].to])
                owed[edge] = starts[*at] ? starts[*at] : any_start;
        }
    }
    return leaves;
}

static bool can_count(const struct flow_graph *graph, const uint32_t *owed, uint32_t edge)
{
    return owes_all_in(graph, owed, graph->edges.items[edge].to) ||
           owes_all_out(graph, owed, graph->edges.items[edge].from);
}

/* Moves on from `node` until all the edges that this makes owed can be counted. With `to_starts`,
 * they must be counted where calls begin, since only there can their arguments be read. */
static bool try_later(struct chooser *chooser, uint32_t node, bool to_starts)
{
    const struct flow_graph *graph = chooser->graph;
    size_t size = graph->edges.count * sizeof *chooser->owed;
    AUTO_FREE uint32_t *owed = memcpy(xmalloc(size), chooser->owed, size);
    for (int round = 0; round < MOST_ROUNDS && move_on(graph, owed, node); round++) {
        uint32_t stuck = 0;
        for (; stuck < graph->edges.count; stuck++) {
            uint32_t from = graph->edges.items[stuck].from;
            if (owed[stuck] && !chooser->owed[stuck] &&
                !(to_starts ? owed[stuck] == from + 1 && owes_all_out(graph, owed, from)
                            : can_count(graph, owed, stuck)))
                break;
        }
        if (stuck == graph->edges.count) {
            memcpy(chooser->owed, owed, size);
            return true;
        }
        node = graph->edges.items[stuck].to;
    }
    return false;
}

static bool is_awkward(const struct chooser *chooser, uint32_t edge)
{
    uint32_t node = chooser->graph->edges.items[edge].to;
    return chooser->owed[edge] == node + 1 && !owes_all_in(chooser->graph, chooser->owed, node);
}

/* Returns a node whose calls it could not count exactly, or `outside`. */
static uint32_t count_layer(struct chooser *chooser)
{
    const struct flow_graph *graph = chooser->graph;
    uint32_t count = (uint32_t)graph->edges.count, failed = graph->outside;
    for (uint32_t edge = 0; edge < count; edge++) {
        uint32_t node = graph->edges.items[edge].to;
        if (is_awkward(chooser, edge) && !try_later(chooser, node, true) &&
            !can_count(graph, chooser->owed, edge))
            try_later(chooser, node, false);
    }
    for (uint32_t edge = 0; edge < count; edge++) {
        if (!chooser->owed[edge])
            continue;
        uint32_t start = chooser->owed[edge] - 1;
        if ((start == graph->edges.items[edge].from && count_at_tail(chooser, edge)) ||
            count_at_head(chooser, edge) || count_at_tail(chooser, edge))
            continue;
        failed = failed == graph->outside ? start : failed;
        if (!chooser->taken[start])
            add_counter(chooser, start, start);
    }
    return failed;
}

uint32_t edge_counters_choose(const struct flow_graph *graph, const uint8_t *starts, bool in_kernel,
                              edge_counter_vec *counters)
{
    AUTO_FREE bool *taken = NEW_ARRAY(bool, graph->outside + 1);
    AUTO_FREE uint32_t *owed = NEW_ARRAY(uint32_t, graph->edges.count);
    struct chooser chooser = {
        .graph = graph, .in_kernel = in_kernel, .taken = taken, .owed = owed, .counters = counters};
    uint32_t failed = graph->outside;
    for (bool more = true; more; chooser.nth++) {
        more = false;
        for (uint32_t edge = 0; edge < graph->edges.count; edge++) {
            owed[edge] = starts[edge] > chooser.nth ? graph->edges.items[edge].to + 1 : 0;
            more |= starts[edge] > chooser.nth + 1;
        }
        uint32_t node = count_layer(&chooser);
        failed = MIN(failed, node);
    }
    return failed;
}

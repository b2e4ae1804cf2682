/* Calls begin on edges, and probes go on instructions. An instruction stands for an edge if it is
 * reached in no other way, or is left in no other way. Where neither end will do, the edges that
 * leave a part of the graph are taken as often as those that enter it. */
#pragma once

#include "probe/entries/flow_graph.h"

struct edge_counter {
    uint32_t start; /* the node where the calls begin */
    uint32_t nth;   /* of the calls that begin there at once */
    uint32_t node;  /* what is probed */
    bool precedes;  /* it is the instruction that runs just before `start` */
};
typedef VEC(struct edge_counter) edge_counter_vec;

/* Appends different nodes, which together run as often as calls begin. `starts` gives those for
 * each edge. Where there is no such set, a call's own node is given, and the result is the first of
 * them; otherwise it is `graph->outside`. */
uint32_t edge_counters_choose(const struct flow_graph *graph, const uint8_t *starts, bool in_kernel,
                              edge_counter_vec *counters);

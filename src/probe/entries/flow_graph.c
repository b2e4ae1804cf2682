#include "probe/entries/flow_graph.h"

#include "probe/entries/jump_targets.h"

uint32_t flow_node_at(const struct flow_graph *graph, uint64_t address)
{
    const struct instruction *instruction = function_code_at(&graph->code, address);
    return instruction && instruction->address == address
               ? (uint32_t)(instruction - graph->code.instructions.items)
               : graph->outside;
}

struct builder {
    struct flow_graph *graph;
    jump_vec jumps;
    struct map dead_returns;
    bool *is_target;
};

static void builder_deinit(struct builder *builder)
{
    VEC_FREE(&builder->jumps);
    map_deinit(&builder->dead_returns);
    free(builder->is_target);
}

static void add_edge(struct builder *builder, uint32_t from, uint32_t to, bool falls)
{
    VEC_PUSH(&builder->graph->edges, (struct flow_edge){.from = from, .to = to, .falls = falls});
}

static void mark_targets(struct builder *builder)
{
    struct flow_graph *graph = builder->graph;
    builder->is_target = NEW_ARRAY(bool, graph->outside + 1);
    builder->is_target[flow_node_at(graph, graph->code.entry)] = true;
    VEC_FOREACH (jump, &builder->jumps) {
        builder->is_target[flow_node_at(graph, jump->value)] = true;
    }
    VEC_FOREACH (instruction, &graph->code.instructions) {
        if (instruction_jumps_directly(instruction))
            builder->is_target[flow_node_at(graph, instruction->target)] = true;
    }
}

/* Only where other paths join does an edge that is never taken mislead. */
static void find_dead_joins(struct builder *builder, struct probe_image *image)
{
    const struct flow_graph *graph = builder->graph;
    for (uint32_t node = 0; node + 1 < graph->outside; node++) {
        const struct instruction *call = flow_instruction(graph, node);
        if (call->kind == INSTRUCTION_CALL && call->target_kind == TARGET_CODE &&
            (builder->is_target[node + 1] || call[1].kind == INSTRUCTION_NOP) &&
            callee_never_returns(image, call->target))
            *map_at(&builder->dead_returns, call->address + call->length) = 1;
    }
}

static void add_edges(struct builder *builder)
{
    struct flow_graph *graph = builder->graph;
    AUTO_VEC u32_vec unreached = {0};
    size_t jump = 0;
    bool fallen_into = false;
    for (uint32_t node = 0; node < graph->outside; node++) {
        const struct instruction *instruction = flow_instruction(graph, node);
        uint64_t next = instruction->address + instruction->length;
        graph->first_out[node] = (uint32_t)graph->edges.count;
        if (!fallen_into && !builder->is_target[node]) {
            if (instruction->kind == INSTRUCTION_NOP || instruction->kind == INSTRUCTION_TRAP)
                continue; /* padding */
            VEC_PUSH(&unreached, node);
        }
        fallen_into = instruction_falls_through(instruction) && node + 1 < graph->outside &&
                      instruction[1].address == next && !map_get(&builder->dead_returns, next);
        if (fallen_into)
            add_edge(builder, node, node + 1, true);
        if (instruction_jumps_directly(instruction))
            add_edge(builder, node, flow_node_at(graph, instruction->target), false);
        for (;
             jump < builder->jumps.count && builder->jumps.items[jump].key <= instruction->address;
             jump++)
            add_edge(builder, node, flow_node_at(graph, builder->jumps.items[jump].value), false);
        if (graph->edges.count == graph->first_out[node])
            add_edge(builder, node, graph->outside, false);
    }
    graph->first_out[graph->outside] = graph->entry_edge = (uint32_t)graph->edges.count;
    add_edge(builder, graph->outside, flow_node_at(graph, graph->code.entry), false);
    VEC_FOREACH (node, &unreached) {
        add_edge(builder, graph->outside, *node, false);
    }
    graph->first_out[graph->outside + 1] = (uint32_t)graph->edges.count;
}

static void index_incoming(struct flow_graph *graph)
{
    graph->incoming = NEW_ARRAY(uint32_t, graph->edges.count);
    graph->first_in = NEW_ARRAY(uint32_t, graph->outside + 3);
    VEC_FOREACH (edge, &graph->edges) {
        graph->first_in[edge->to + 2]++;
    }
    for (uint32_t node = 2; node < graph->outside + 3; node++)
        graph->first_in[node] += graph->first_in[node - 1];
    for (uint32_t edge = 0; edge < graph->edges.count; edge++)
        graph->incoming[graph->first_in[graph->edges.items[edge].to + 1]++] = edge;
}

bool flow_graph_init(struct flow_graph *graph, struct probe_image *image, struct probe_site *site)
{
    *graph = (struct flow_graph){0};
    function_code_init(&graph->code, image, site);
    graph->outside = (uint32_t)graph->code.instructions.count;
    if (flow_node_at(graph, graph->code.entry) == graph->outside)
        return false;

    AUTO(builder_deinit) struct builder builder = {.graph = graph};
    jumps_relocate(image, &graph->code);
    jump_tables_read(image, &graph->code, &builder.jumps);
    if (site_frame(site))
        noreturn_calls_find(&site->frame, &builder.dead_returns);
    mark_targets(&builder);
    find_dead_joins(&builder, image);
    graph->first_out = NEW_ARRAY(uint32_t, graph->outside + 2);
    add_edges(&builder);
    index_incoming(graph);
    return true;
}

void flow_graph_deinit(struct flow_graph *graph)
{
    function_code_deinit(&graph->code);
    VEC_FREE(&graph->edges);
    free(graph->first_out);
    free(graph->incoming);
    free(graph->first_in);
}

bool flow_is_fallen_into(const struct flow_graph *graph, uint32_t node)
{
    FLOW_FOREACH_IN (edge, graph, node) {
        if (graph->edges.items[edge].falls)
            return true;
    }
    return false;
}

struct search_times {
    uint32_t begun, ended; /* times of a depth-first search, from 1 */
    uint32_t loop;         /* the last that took the node, plus 1 */
};

static void find_back_edges(const struct flow_graph *graph, struct search_times *visits,
                            flow_loop_vec *loops)
{
    AUTO_VEC VEC(struct keyed) path = {0}; /* a node, and its next edge */
    uint32_t time = 0;
    visits[graph->outside].begun = ++time;
    VEC_PUSH(&path, (struct keyed){graph->outside, graph->first_out[graph->outside]});
    while (path.count) {
        struct keyed *top = &VEC_LAST(&path);
        if (top->value == graph->first_out[top->key + 1]) {
            visits[path.items[--path.count].key].ended = ++time;
            continue;
        }
        uint32_t edge = (uint32_t)top->value++, to = graph->edges.items[edge].to;
        if (!visits[to].begun) {
            visits[to].begun = ++time;
            VEC_PUSH(&path, (struct keyed){to, graph->first_out[to]});
        } else if (!visits[to].ended && to != graph->outside) {
            VEC_PUSH(loops, (struct flow_loop){.back_edge = edge});
        }
    }
}

void flow_loops_find(const struct flow_graph *graph, flow_loop_vec *loops)
{
    AUTO_FREE struct search_times *visits = NEW_ARRAY(struct search_times, graph->outside + 1);
    find_back_edges(graph, visits, loops);
    for (uint32_t index = 0; index < loops->count; index++) {
        struct flow_loop *loop = &loops->items[index];
        struct flow_edge back = graph->edges.items[loop->back_edge];
        const struct search_times *head = &visits[back.to];
        VEC_PUSH(&loop->nodes, back.to);
        if (back.from != back.to)
            VEC_PUSH(&loop->nodes, back.from);
        visits[back.to].loop = visits[back.from].loop = index + 1;
        for (size_t i = 1; i < loop->nodes.count; i++) {
            FLOW_FOREACH_IN (edge, graph, loop->nodes.items[i]) {
                uint32_t from = graph->edges.items[edge].from;
                struct search_times *visit = &visits[from];
                /* A loop may have side entrances, and what leads to them is not in it. */
                if (visit->loop == index + 1 || visit->begun < head->begun ||
                    visit->ended > head->ended)
                    continue;
                visit->loop = index + 1;
                VEC_PUSH(&loop->nodes, from);
            }
        }
    }
}

void flow_loops_deinit(flow_loop_vec *loops)
{
    VEC_FOREACH (loop, loops) {
        VEC_FREE(&loop->nodes);
    }
    VEC_FREE(loops);
}

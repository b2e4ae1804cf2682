/* Paths into an inlined copy on which gcc has dropped the mark of its entry. */
#include "probe/entries/marks.h"

#include "base/sort.h"

enum {
    THREADING_REACH = 64 /* instructions */
};

/* gcc may have split a caller in the middle of the copy, which is then only the end of a call. */
static bool is_in_rest(const struct frame_marks *marks, int copy)
{
    for (; copy >= 0; copy = marks->frame->functions->items[copy].parent)
        if (marks_is_rest(marks, copy))
            return true;
    return false;
}

/* The scheduler may move a call or a branch to before its mark. */
static bool is_marked_soon(const struct frame_marks *marks, uint32_t node, int copy)
{
    const struct flow_graph *graph = marks->graph;
    for (; flow_count_out(graph, node) == 1 && graph->edges.items[graph->first_out[node]].falls;
         node++)
        if (marks->steps[node + 1].entries && marks->steps[node + 1].copy == copy)
            return true;
    return false;
}

/* Whether one of the copy's branches leads here, so that a threaded jump may too. */
static bool is_arm(const struct frame_marks *marks, uint32_t node, int copy)
{
    FLOW_FOREACH_IN (edge, marks->graph, node) {
        uint32_t from = marks->graph->edges.items[edge].from;
        if (marks_copy_holding(marks, from) == copy && flow_count_out(marks->graph, from) > 1 &&
            from != marks->graph->outside)
            return marks_copy_holding(marks, node) == copy &&
                   marks->steps[node].last != ROW_CALLER && marks->frame->nodes[node].row_count;
    }
    return false;
}

/* Adds the places of the callers' marks at the last `depth` addresses that have any, going back
 * from a node. */
static void add_statements_before(const struct frame_marks *marks, uint32_t node, unsigned depth,
                                  struct map *places)
{
    const struct entry_frame *frame = marks->frame;
    AUTO_VEC VEC(struct keyed) nodes = {0}; /* each with the depth that is left */
    AUTO(map_deinit) struct map seen = {0};
    VEC_PUSH(&nodes, (struct keyed){node, depth});
    for (size_t next = 0; next < MIN(nodes.count, THREADING_REACH); next++) {
        struct keyed at = nodes.items[next];
        const struct node_source *source = &frame->nodes[at.key];
        bool found = false;
        for (uint32_t row = source->first_row; row < source->first_row + source->row_count; row++) {
            if (marks->roles[row] == ROW_CALLER)
                *map_at(places, statement_place(&frame->rows.items[row])) = 1;
            found |= marks->roles[row] == ROW_CALLER;
        }
        FLOW_FOREACH_IN (edge, marks->graph, at.key) {
            uint32_t from = marks->graph->edges.items[edge].from;
            if (at.value > found && !(*map_at(&seen, from))++)
                VEC_PUSH(&nodes, (struct keyed){from, at.value - found});
        }
    }
}

/* A threaded jump comes from code that also leads to the copy's mark. One to a shared end comes
 * from another statement. */
static bool is_threaded_from(const struct frame_marks *marks, uint32_t from, int copy)
{
    AUTO(map_deinit) struct map last = {0}, usual = {0};
    add_statements_before(marks, from, 1, &last);
    for (uint32_t node = 0; node < marks->graph->outside; node++)
        if (marks->steps[node].entries && marks->steps[node].copy == copy)
            add_statements_before(marks, node, 2, &usual);
    MAP_FOREACH (slot, &last) {
        if (!map_get(&usual, slot->key))
            return false;
    }
    return true;
}

/* Where a path comes to a copy's statements, branches or calls without passing its entry's mark. */
static void find_unmarked_ways_in(struct frame_marks *marks, int copy)
{
    const struct flow_graph *graph = marks->graph;
    bool unmarked =
        !dwarf_hasattr(frame_die(marks->frame, copy), DW_AT_entry_pc) && !is_in_rest(marks, copy);
    AUTO_FREE bool *seen = NEW_ARRAY(bool, graph->outside + 1);
    AUTO_VEC u32_vec pending = {0};
    VEC_PUSH(&pending, graph->entry_edge);
    seen[graph->outside] = true;
    while (pending.count) {
        struct flow_edge way = graph->edges.items[pending.items[--pending.count]];
        uint32_t node = way.to;
        struct marked_step *step = &marks->steps[node];
        if (seen[node] || (step->entries && (step->copy == copy || step->copy < 0)))
            continue;
        seen[node] = true;
        /* A call or a last statement may be shared with other code that ends in the same way. */
        bool decides = flow_count_out(graph, node) > 1;
        bool proves =
            unmarked ? decides || step->evidence || frame_has_effect(marks->frame, node)
                     : decides || (step->evidence && flow_count_in(graph, node) == 1) ||
                           (is_arm(marks, node, copy) && is_threaded_from(marks, way.from, copy));
        if (step->copy == copy && proves) {
            if (!is_marked_soon(marks, node, copy))
                step->evidence = unmarked ? EVIDENCE_COPY : EVIDENCE_CODE;
            continue;
        }
        FLOW_FOREACH_OUT (edge, graph, node) {
            VEC_PUSH(&pending, edge);
        }
    }
}

void frame_marks_add_lost(struct frame_marks *marks, const struct map *rests)
{
    VEC_FOREACH (copy, marks->copies) {
        if (*copy != marks->frame->index && !marks_is_rest(marks, *copy))
            find_unmarked_ways_in(marks, *copy);
    }
    for (uint32_t node = 0; node < marks->graph->outside; node++) {
        const struct instruction *instruction = flow_instruction(marks->graph, node);
        if (instruction->target_kind == TARGET_CODE && map_get(rests, instruction->target) &&
            flow_node_at(marks->graph, instruction->target) == marks->graph->outside)
            marks->steps[node].evidence = MAX(marks->steps[node].evidence, EVIDENCE_CODE);
    }
}

/* Optimising gcc puts a row in the line table where each statement and each inlined call begins,
 * and keeps those marks in order through its passes. Three things spoil simply counting them:
 *
 * - A mark takes no space, so one before a label has the address of one after it.
 * - Jump threading repeats the marks of the blocks that it skips.
 * - Marks are dropped with an empty block, as before a loop.
 *
 * So each path is followed with the knowledge of whether a call is in progress. */
#include "probe/entries/marks.h"

/* Walks are named by the node where their call began, or else are one of these. */
enum {
    NO_CALL = UINT32_MAX - 1,
    UNKNOWN_CALL = UINT32_MAX - 2, /* in code that no known jump leads to */
};

struct walker {
    const struct flow_graph *graph;
    struct frame_marks marks;
    bool *continues;        /* by edge: it can be taken without a call beginning */
    uint32_t *visitors;     /* by node: the last walk that came by, plus 1 */
    bool *walked, *left;    /* by node: it has been put in `begun`, and in `outside` */
    u32_vec begun, outside; /* nodes to go on from, with a call that began there and with none */
};

static void walker_deinit(struct walker *walker)
{
    frame_marks_deinit(&walker->marks);
    free(walker->continues);
    free(walker->visitors);
    free(walker->walked);
    free(walker->left);
    VEC_FREE(&walker->begun);
    VEC_FREE(&walker->outside);
}

/* Whether the callers' statements before the entry's mark step back, as at the end of a loop. */
static bool caller_loops_at(const struct walker *walker, uint32_t node)
{
    const struct node_source *source = &walker->marks.frame->nodes[node];
    const struct statement_row *previous = NULL;
    for (uint32_t i = source->first_row; walker->marks.roles[i] != ROW_ENTRY; i++) {
        const struct statement_row *row = &walker->marks.frame->rows.items[i];
        if (walker->marks.roles[i] != ROW_CALLER)
            continue;
        if (previous && previous->line == row->line && previous->column > row->column)
            return true;
        previous = row;
    }
    return false;
}

/* Whether a jump, taken during the call that began at `call`, lands after the entry's mark. */
static bool jumps_past_mark(const struct walker *walker, struct flow_edge edge, uint32_t call)
{
    const struct flow_graph *graph = walker->graph;
    if (edge.falls || call >= graph->outside)
        return false;
    bool always = flow_instruction(graph, edge.from)->kind == INSTRUCTION_JUMP;
    if (edge.from == call && always)
        return flow_is_fallen_into(graph, edge.to);
    int copy = walker->marks.steps[edge.to].copy;
    if (copy != walker->marks.steps[call].copy ||
        (!always && marks_copy_holding(&walker->marks, edge.from) != copy) ||
        caller_loops_at(walker, edge.to))
        return false;
    if (edge.to == call)
        return flow_is_fallen_into(graph, edge.to);
    struct statement_row before = frame_place(walker->marks.frame, call);
    struct statement_row now = frame_place(walker->marks.frame, edge.to);
    return statement_place(&before) != statement_place(&now);
}

static bool begins_unmarked(const struct walker *walker, const struct marked_step *step,
                            uint32_t call)
{
    if (call == NO_CALL)
        return step->evidence >= EVIDENCE_CODE;
    return step->evidence == EVIDENCE_COPY && call < walker->graph->outside &&
           walker->marks.steps[call].copy != step->copy;
}

static void go_on(struct walker *walker, uint32_t node, uint32_t call, u32_vec *pending)
{
    struct marked_step *step = &walker->marks.steps[node];
    if (call == NO_CALL || step->last == ROW_CALLER) {
        if (!walker->left[node])
            VEC_PUSH(&walker->outside, node);
        walker->left[node] = true;
    } else if (walker->visitors[node] != call + 1) {
        walker->visitors[node] = call + 1;
        VEC_PUSH(pending, node);
    }
}

static void begin_at(struct walker *walker, uint32_t node)
{
    if (!walker->walked[node])
        VEC_PUSH(&walker->begun, node);
    walker->walked[node] = true;
}

static void take_edge(struct walker *walker, uint32_t index, uint32_t call, u32_vec *pending)
{
    struct flow_edge edge = walker->graph->edges.items[index];
    struct marked_step *step = &walker->marks.steps[edge.to];
    if (edge.to == walker->graph->outside)
        return;
    if (step->entries) {
        if (jumps_past_mark(walker, edge, call))
            walker->continues[index] = true;
        else
            walker->marks.calls->starts[index] = step->entries;
        begin_at(walker, edge.to);
    } else if (begins_unmarked(walker, step, call)) {
        walker->marks.calls->starts[index] = 1;
        if (step->copy >= 0)
            *map_at(&walker->marks.calls->copies, key_pair(edge.to, 0)) = (uint64_t)step->copy + 1;
        begin_at(walker, edge.to);
    } else {
        walker->continues[index] |= call != UNKNOWN_CALL;
        go_on(walker, edge.to, call, pending);
    }
}

/* Follows a call, or the lack of one, along every path from the pending nodes. */
static void walk(struct walker *walker, uint32_t call, u32_vec *pending)
{
    while (pending->count) {
        uint32_t node = pending->items[--pending->count];
        FLOW_FOREACH_OUT (edge, walker->graph, node) {
            take_edge(walker, edge, call, pending);
        }
    }
}

static void walk_all(struct walker *walker)
{
    const struct flow_graph *graph = walker->graph;
    AUTO_VEC u32_vec pending = {0};
    bool is_own = walker->marks.copy_of[0] >= 0;
    FLOW_FOREACH_OUT (edge, graph, graph->outside) {
        uint32_t call = is_own ? graph->outside : NO_CALL;
        if (edge != graph->entry_edge ||
            (!is_own && marks_is_rest(&walker->marks, walker->marks.frame->index)))
            call = UNKNOWN_CALL;
        take_edge(walker, edge, call, &pending);
        walk(walker, call, &pending);
    }
    while (walker->begun.count || walker->outside.count) {
        walk(walker, NO_CALL, &walker->outside);
        if (!walker->begun.count)
            continue;
        uint32_t node = walker->begun.items[--walker->begun.count];
        go_on(walker, node, node, &pending);
        walk(walker, node, &pending);
    }
}

static void settle_disputes(struct walker *walker)
{
    for (uint32_t edge = 0; edge < walker->graph->edges.count; edge++) {
        uint32_t node = walker->graph->edges.items[edge].to;
        if (walker->marks.steps[node].is_brief && walker->marks.calls->starts[edge] &&
            !walker->graph->edges.items[edge].falls && flow_is_fallen_into(walker->graph, node))
            frame_calls_doubt(walker->marks.calls, node,
                              "an inlined call has no instruction that is its alone");
        if (walker->marks.calls->starts[edge] && walker->continues[edge]) {
            frame_calls_doubt(walker->marks.calls, node, DOUBT_SHARED_CODE);
            walker->marks.calls->starts[edge] = walker->marks.steps[node].entries;
        }
    }
}

void calls_find_marked(struct entry_frame *frame, Dwarf_Die *function, const int_vec *copies,
                       const struct map *rests, struct frame_calls *calls)
{
    const struct flow_graph *graph = &frame->graph;
    AUTO(walker_deinit)
    struct walker walker = {.graph = graph,
                            .marks = {.frame = frame,
                                      .graph = graph,
                                      .function = function,
                                      .copies = copies,
                                      .calls = calls},
                            .continues = NEW_ARRAY(bool, graph->edges.count),
                            .visitors = NEW_ARRAY(uint32_t, graph->outside + 1),
                            .walked = NEW_ARRAY(bool, graph->outside + 1),
                            .left = NEW_ARRAY(bool, graph->outside + 1)};
    frame_marks_read(&walker.marks);
    frame_marks_add_lost(&walker.marks, rests);
    walk_all(&walker);
    settle_disputes(&walker);
}

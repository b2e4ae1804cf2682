/* Without marks, all that is known of an inlined call is which instructions came from it. A call
 * begins where a path first comes to them, and again after the caller has gone round a loop or when
 * the copy's first instruction is repeated. */
#include "probe/entries/frame.h"

#include "base/sort.h"
#include "probe/sites/fragments.h"

enum {
    ANCHOR_REACH = 256 /* instructions */
};

enum phase {
    PHASE_BEFORE, /* the copy has yet to run */
    PHASE_INSIDE,
    PHASE_AFTER, /* the caller has gone on, though a result may still be computed late */
    PHASE_UNKNOWN,
};

enum node_role {
    NODE_NEUTRAL, /* it has no line, or may have been moved from anywhere */
    NODE_OWN,
    NODE_CALLER, /* one of the caller's branches or calls */
};

struct copy_walk {
    struct entry_frame *frame;
    const struct flow_graph *graph;
    int copy;
    struct frame_calls *calls;
    struct source_reader *source;
    uint8_t *roles;  /* by node */
    uint8_t *phases; /* by edge: a bit for each in which it can be taken */
    bool *resets;    /* by edge: it ends a round of a caller's loop */
    bool *is_first;  /* by node: it is like one that a call begins with */
    u32_vec starts;  /* the nodes where calls do */
};

static void copy_walk_deinit(struct copy_walk *walk)
{
    free(walk->roles);
    free(walk->phases);
    free(walk->resets);
    free(walk->is_first);
    VEC_FREE(&walk->starts);
}

static void find_roles(struct copy_walk *walk)
{
    const struct entry_frame *frame = walk->frame;
    for (uint32_t node = 0; node < walk->graph->outside; node++) {
        const struct instruction *instruction = flow_instruction(walk->graph, node);
        if (!frame_place(frame, node).line || instruction->kind == INSTRUCTION_NOP ||
            (instruction->kind == INSTRUCTION_JUMP && !frame_decides_or_calls(frame, node)))
            continue;
        if (frame_is_within(frame, frame->nodes[node].owner, walk->copy))
            walk->roles[node] = NODE_OWN;
        else if (frame_decides_or_calls(frame, node))
            walk->roles[node] = NODE_CALLER;
    }
}

static bool is_anchor(const struct copy_walk *walk, uint32_t node)
{
    return walk->roles[node] == NODE_OWN &&
           (frame_decides_or_calls(walk->frame, node) || frame_has_effect(walk->frame, node));
}

static bool is_own_comparison(const struct copy_walk *walk, uint32_t node)
{
    struct instruction_effects effects;
    image_decode(walk->frame->image, flow_instruction(walk->graph, node)->address, &effects);
    for (unsigned i = 0; i < effects.count; i++)
        if (effects.list[i].reg != REGISTER_OTHER)
            return false;
    return walk->roles[node] == NODE_OWN;
}

/* The first of the copy's branches, calls and stores that is sure to follow a node; or `outside`. A
 * comparison counts, since the branch on it may have been given to the caller. */
static uint32_t anchor_after(const struct copy_walk *walk, uint32_t node)
{
    const struct flow_graph *graph = walk->graph;
    for (uint32_t steps = 0; node != graph->outside && steps < ANCHOR_REACH; steps++) {
        if (is_anchor(walk, node))
            return node;
        if (flow_count_out(graph, node) != 1)
            return node && is_own_comparison(walk, node - 1) ? node - 1 : graph->outside;
        node = graph->edges.items[graph->first_out[node]].to;
    }
    return node;
}

/* Other instructions are run early, on speculation or once for a whole loop. */
static void ignore_hoisted(struct copy_walk *walk)
{
    bool anchored = false;
    for (uint32_t node = 0; node < walk->graph->outside && !anchored; node++)
        anchored = is_anchor(walk, node);
    AUTO_VEC u32_vec loose = {0};
    for (uint32_t node = 0; node < walk->graph->outside && anchored; node++)
        if (walk->roles[node] == NODE_OWN && anchor_after(walk, node) == walk->graph->outside)
            VEC_PUSH(&loose, node);
    VEC_FOREACH (node, &loose) {
        walk->roles[*node] = NODE_NEUTRAL;
    }
}

static void find_resets(struct copy_walk *walk)
{
    VEC_FOREACH (loop, &walk->frame->loops) {
        walk->resets[loop->back_edge] = !frame_loop_is_own(walk->frame, loop, walk->copy);
    }
}

static enum phase phase_after(const struct copy_walk *walk, uint32_t node, enum phase phase)
{
    if (walk->roles[node] == NODE_OWN)
        return phase == PHASE_AFTER && !walk->is_first[node] ? PHASE_AFTER : PHASE_INSIDE;
    return walk->roles[node] == NODE_CALLER && phase == PHASE_INSIDE ? PHASE_AFTER : phase;
}

static void spread_phases(struct copy_walk *walk)
{
    const struct flow_graph *graph = walk->graph;
    AUTO_VEC VEC(struct keyed) pending = {0};
    memset(walk->phases, 0, graph->edges.count);
    FLOW_FOREACH_OUT (edge, graph, graph->outside) {
        VEC_PUSH(&pending,
                 (struct keyed){edge, edge == graph->entry_edge ? PHASE_BEFORE : PHASE_UNKNOWN});
    }
    while (pending.count) {
        struct keyed next = pending.items[--pending.count];
        enum phase phase = walk->resets[next.key] ? PHASE_BEFORE : (enum phase)next.value;
        uint32_t node = graph->edges.items[next.key].to;
        if (walk->phases[next.key] & 1U << phase || node == graph->outside)
            continue;
        walk->phases[next.key] |= (uint8_t)(1U << phase);
        FLOW_FOREACH_OUT (edge, graph, node) {
            VEC_PUSH(&pending, (struct keyed){edge, phase_after(walk, node, phase)});
        }
    }
}

static unsigned phases_at(const struct copy_walk *walk, uint32_t node)
{
    unsigned phases = 0;
    FLOW_FOREACH_IN (edge, walk->graph, node) {
        phases |= walk->phases[edge];
    }
    return phases;
}

static bool same_place(const struct entry_frame *frame, uint32_t a, uint32_t b)
{
    struct statement_row x = frame_place(frame, a), y = frame_place(frame, b);
    return x.file == y.file && statement_place(&x) == statement_place(&y) &&
           frame->nodes[a].owner == frame->nodes[b].owner;
}

static void find_firsts(struct copy_walk *walk)
{
    AUTO_VEC u32_vec firsts = {0};

    for (uint32_t node = 0; node < walk->graph->outside; node++)
        if (walk->roles[node] == NODE_OWN && phases_at(walk, node) & 1U << PHASE_BEFORE)
            VEC_PUSH(&firsts, node);

    for (uint32_t node = 0; node < walk->graph->outside; node++) {
        VEC_FOREACH (first, &firsts) {
            walk->is_first[node] |=
                walk->roles[node] == NODE_OWN && same_place(walk->frame, node, *first);
        }
    }
}

static void add_start(struct copy_walk *walk, uint32_t edge)
{
    uint32_t node = walk->graph->edges.items[edge].to;
    if (walk->calls->starts[edge] < UINT8_MAX)
        *map_at(&walk->calls->copies, key_pair(node, walk->calls->starts[edge]++)) =
            (uint64_t)walk->copy + 1;
    if (!walk->starts.count || VEC_LAST(&walk->starts) != node)
        VEC_PUSH(&walk->starts, node);
}

static void add_starts(struct copy_walk *walk)
{
    const struct flow_graph *graph = walk->graph;

    for (uint32_t edge = 0; edge < graph->edges.count; edge++) {
        uint32_t node = graph->edges.items[edge].to;
        if (walk->roles[node] != NODE_OWN)
            continue;
        unsigned begins = 1U << PHASE_BEFORE;
        if (walk->is_first[node])
            begins |= 1U << PHASE_AFTER | 1U << PHASE_UNKNOWN;
        unsigned phases = walk->phases[edge];
        if (!(phases & begins))
            continue;
        if (phases & ~begins & ~(1U << PHASE_UNKNOWN)) {
            frame_calls_doubt(walk->calls, node, DOUBT_SHARED_CODE);
            if (!walk->is_first[node])
                continue;
        }
        add_start(walk, edge);
    }
    uint64_t entry;
    if (walk->starts.count ||
        !function_entry(walk->frame->image, walk->frame->functions, walk->copy, &entry))
        return;
    uint32_t node = flow_node_at(graph, entry);
    if (node == graph->outside)
        return;
    frame_calls_doubt(walk->calls, node,
                      "no instruction of an inlined copy is known to be its first");
    FLOW_FOREACH_IN (edge, graph, node) {
        add_start(walk, edge);
    }
}

/* Whether two instructions are the same step of the source, as in two rounds of a loop. */
static bool repeats(const struct entry_frame *frame, uint32_t a, uint32_t b)
{
    const struct instruction *x = flow_instruction(&frame->graph, a),
                             *y = flow_instruction(&frame->graph, b);
    return x->kind == y->kind && same_place(frame, a, b) &&
           (x->kind != INSTRUCTION_CALL || x->target == y->target);
}

/* Whether other code lies between two such steps, as none does between the stores of a struct. */
static bool is_apart(const struct copy_walk *walk, uint32_t anchor, uint32_t node)
{
    const struct instruction *x = flow_instruction(walk->graph, anchor),
                             *y = flow_instruction(walk->graph, node);
    if (x->kind == INSTRUCTION_CALL || (x->target_kind == TARGET_DATA && x->target == y->target))
        return true;
    for (uint32_t at = node;
         at-- > 0 && !(is_anchor(walk, at) && repeats(walk->frame, anchor, at));)
        if (frame_place(walk->frame, at).line && !same_place(walk->frame, at, anchor))
            return true;
    return false;
}

static bool begins_call(const struct copy_walk *walk, uint32_t node)
{
    VEC_FOREACH (start, &walk->starts) {
        if (*start == node)
            return true;
    }
    return false;
}

/* An unrolled loop has the copy's first branch, call or store once for each round. The source must
 * tell whose loop that was. */
static void add_repeats_of(struct copy_walk *walk, uint32_t anchor, bool *seen, u32_vec *found)
{
    const struct flow_graph *graph = walk->graph;
    AUTO_VEC u32_vec pending = {0};
    VEC_PUSH(&pending, anchor);
    seen[anchor] = true;
    while (pending.count) {
        uint32_t node = pending.items[--pending.count];
        if (node != anchor && is_anchor(walk, node) && repeats(walk->frame, anchor, node) &&
            is_apart(walk, anchor, node) && !frame_is_in_own_loop(walk->frame, node, walk->copy))
            VEC_PUSH(found, node);
        FLOW_FOREACH_OUT (edge, graph, node) {
            uint32_t next = graph->edges.items[edge].to;
            if (next == graph->outside || seen[next] || walk->resets[edge] ||
                begins_call(walk, next))
                continue;
            seen[next] = true;
            VEC_PUSH(&pending, next);
        }
    }
}

/* All that a macro does is at its name, so it may seem to repeat itself. */
static bool may_be_macro(const struct copy_walk *walk, uint32_t node)
{
    const struct instruction *instruction = flow_instruction(walk->graph, node);
    const struct symbol_entry *callee =
        instruction->kind == INSTRUCTION_CALL
            ? image_function_at(walk->frame->image, instruction->target)
            : NULL;
    struct statement_row place = frame_place(walk->frame, node);
    return source_may_expand_macro(walk->source,
                                   frame_die(walk->frame, walk->frame->nodes[node].owner),
                                   place.line, place.column, callee ? callee->name : "");
}

static void add_repeats(struct copy_walk *walk)
{
    const struct flow_graph *graph = walk->graph;
    AUTO_FREE bool *seen = NEW_ARRAY(bool, graph->outside + 1);
    AUTO_VEC u32_vec found = {0}, anchors = {0};
    VEC_FOREACH (start, &walk->starts) {
        uint32_t anchor = anchor_after(walk, *start);
        if (anchor != graph->outside && !seen[anchor] && is_anchor(walk, anchor))
            VEC_PUSH(&anchors, anchor);
        seen[anchor] = true;
    }
    VEC_FOREACH (anchor, &anchors) {
        add_repeats_of(walk, *anchor, seen, &found);
    }
    if (!found.count)
        return;
    uint32_t first = found.items[0];
    int caller = walk->frame->functions->items[walk->copy].parent;
    enum source_answer own =
        frame_any_loops(walk->frame, walk->source, walk->frame->nodes[first].owner, caller);
    if (own == SOURCE_YES || frame_any_loops(walk->frame, walk->source, caller, -1) == SOURCE_NO)
        return;
    if (own == SOURCE_MISSING || may_be_macro(walk, first)) {
        if (own == SOURCE_MISSING || found.count > 2 * anchors.count)
            frame_calls_doubt(walk->calls, first,
                              "an inlined copy repeats itself, and may stand for several calls");
        return;
    }
    for (size_t i = 0; i < found.count; i++) {
        FLOW_FOREACH_IN (edge, graph, found.items[i]) {
            add_start(walk, edge);
        }
    }
}

void calls_find_unmarked(struct entry_frame *frame, const int_vec *copies,
                         struct source_reader *source, struct frame_calls *calls)
{
    const struct flow_graph *graph = &frame->graph;
    VEC_FOREACH (copy, copies) {
        if (*copy == frame->index || function_is_fragment(frame->image, frame->functions, *copy))
            continue;
        AUTO(copy_walk_deinit)
        struct copy_walk walk = {.frame = frame,
                                 .graph = graph,
                                 .copy = *copy,
                                 .calls = calls,
                                 .source = source,
                                 .roles = NEW_ARRAY(uint8_t, graph->outside + 1),
                                 .phases = NEW_ARRAY(uint8_t, graph->edges.count),
                                 .resets = NEW_ARRAY(bool, graph->edges.count),
                                 .is_first = NEW_ARRAY(bool, graph->outside + 1)};
        find_roles(&walk);
        ignore_hoisted(&walk);
        find_resets(&walk);
        spread_phases(&walk);
        find_firsts(&walk);
        spread_phases(&walk);
        add_starts(&walk);
        add_repeats(&walk);
    }
}

#include "probe/entries/recursion.h"

#include "base/text.h"
#include "probe/sites/fragments.h"
#include "probe/spec/function_name.h"

/* The line of `copy` that a node is for: its own, or that of the inlined call that it is in. */
static unsigned line_within(const struct entry_frame *frame, uint32_t node, int copy)
{
    int owner = frame->nodes[node].owner;
    if (!frame_is_within(frame, owner, copy))
        return 0;
    if (owner == copy)
        return frame_place(frame, node).line;
    while (frame->functions->items[owner].parent != copy)
        owner = frame->functions->items[owner].parent;
    return (unsigned)die_number(frame_die(frame, owner), DW_AT_call_line, 0);
}

static bool is_statement_of(struct entry_frame *frame, uint32_t row, uint64_t declared)
{
    int function = frame_row_function(frame, row);
    return function >= 0 && die_declared_at(frame_die(frame, function)) == declared;
}

/* The place of gcc's first mark in the function's body. */
static uint64_t first_marked(struct entry_frame *frame, int copy)
{
    uint64_t declared = die_declared_at(frame_die(frame, copy)), first = UINT64_MAX;
    uint64_t opening =
        copy == frame->index
            ? frame->nodes[frame->graph.edges.items[frame->graph.entry_edge].to].first_row
            : UINT64_MAX;
    for (uint32_t i = 0; i < frame->rows.count; i++) {
        uint64_t place = statement_place(&frame->rows.items[i]);
        bool is_brace =
            opening < frame->rows.count && place == statement_place(&frame->rows.items[opening]);
        if (place != declared && !is_brace && is_statement_of(frame, i, declared))
            first = MIN(first, place);
    }
    return first;
}

/* The line of the copy's first branch or call, which cannot be moved out of a loop. */
static unsigned first_line(const struct entry_frame *frame, int copy)
{
    unsigned first = UINT32_MAX;
    unsigned declared = (unsigned)die_number(frame_die(frame, copy), DW_AT_decl_line, 0);
    for (uint32_t node = 0; node < frame->graph.outside; node++) {
        enum instruction_kind kind = flow_instruction(&frame->graph, node)->kind;
        unsigned line = kind == INSTRUCTION_BRANCH || kind == INSTRUCTION_CALL
                            ? line_within(frame, node, copy)
                            : 0;
        if (line && line >= declared)
            first = MIN(first, line);
    }
    return first;
}

static bool holds_place(const struct entry_frame *frame, uint32_t node, uint64_t place)
{
    const struct node_source *source = &frame->nodes[node];
    for (uint32_t i = source->first_row; i < source->first_row + source->row_count; i++)
        if (frame->rows.items[i].starts_statement &&
            statement_place(&frame->rows.items[i]) == place)
            return true;
    return false;
}

static const struct flow_loop *restarting_loop(struct entry_frame *frame, int copy)
{
    if (frame->loops.count)
        entry_frame_read_lines(frame);
    bool marked = frame->has_marks;
    uint64_t first = 0;
    VEC_FOREACH (loop, &frame->loops) {
        if (!frame_loop_is_own(frame, loop, copy))
            continue;
        if (!first)
            first = marked ? first_marked(frame, copy) : first_line(frame, copy);
        VEC_FOREACH (node, &loop->nodes) {
            if (marked ? holds_place(frame, *node, first)
                       : line_within(frame, *node, copy) == first)
                return loop;
        }
    }
    return NULL;
}

/* A loop statement's mark has its condition or its body right after it, further to the right. If
 * that mark is lost, the first one is further to the right than another. */
static bool marks_show_loop(struct entry_frame *frame, int copy)
{
    uint64_t declared = die_declared_at(frame_die(frame, copy)), first = first_marked(frame, copy);
    for (uint32_t i = 0; i < frame->rows.count; i++) {
        const struct statement_row *row = &frame->rows.items[i];
        if (!is_statement_of(frame, i, declared) || statement_place(row) <= first)
            continue;
        bool follows = i && row[-1].address == row->address && statement_place(row - 1) == first;
        if (follows ? row->column > (uint32_t)first
                    : row->column > 1 && row->column < (uint32_t)first)
            return true;
    }
    return false;
}

/* At how many places of its source a copy still calls itself, or is inlined into itself. */
static size_t count_kept_calls(const struct entry_frame *frame, int copy)
{
    AUTO(map_deinit) struct map places = {0};
    Dwarf_Die *function = frame_die(frame, copy);
    for (int i = copy + 1; i < frame->end; i++) {
        Dwarf_Die *die = frame_die(frame, i);
        if (frame->functions->items[i].parent == copy && dies_share_source(die, function) &&
            !function_is_fragment(frame->image, frame->functions, i))
            *map_at(&places, key_pair((uint32_t)die_number(die, DW_AT_call_line, 0),
                                      (uint32_t)die_number(die, DW_AT_call_column, 0))) = 1;
    }
    for (uint32_t node = 0; node < frame->graph.outside; node++) {
        const struct instruction *call = flow_instruction(&frame->graph, node);
        const struct symbol_entry *callee =
            call->kind == INSTRUCTION_CALL && frame->nodes[node].owner == copy
                ? image_function_at(frame->image, call->target)
                : NULL;
        const char *name = die_linkage_name(function);
        struct statement_row place = frame_place(frame, node);
        if (callee && text_equals(function_name_of(callee->name, &frame->image->arena).raw,
                                  name ? name : dwarf_diename(function)))
            *map_at(&places, statement_place(&place)) = 1;
    }
    return places.count;
}

const char *recursion_doubt(struct source_reader *source, struct entry_frame *frame, int copy)
{
    Dwarf_Die *function = frame_die(frame, copy);
    const char *name = dwarf_diename(function);
    if (!name || !die_is_optimised(frame_die(frame, frame->index)) || !restarting_loop(frame, copy))
        return NULL;
    int written = source_count_calls(source, function, name);
    if (written > (int)count_kept_calls(frame, copy))
        return "the compiler turned its recursion into a loop, so its calls of itself may be "
               "missed";
    if (written < 0 && frame->has_marks && marks_show_loop(frame, copy))
        return NULL;
    if (written < 0)
        return "it starts over in a loop, which may be recursion, whose calls would be missed";
    for (int i = copy + 1; i < frame->end; i++) {
        if (frame_is_within(frame, i, copy) && !dies_share_source(frame_die(frame, i), function) &&
            source_count_calls(source, frame_die(frame, i), name) > 0)
            return arena_printf(&frame->image->arena,
                                "the compiler turned its recursion through %s into a loop, so the "
                                "calls from there may be missed",
                                dwarf_diename(frame_die(frame, i)));
    }
    return NULL;
}

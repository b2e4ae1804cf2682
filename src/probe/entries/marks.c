#include "probe/entries/marks.h"

#include "probe/sites/fragments.h"
#include "probe/sites/source.h"

static bool enters_at(Dwarf_Die *die, uint64_t address)
{
    Dwarf_Addr entry;
    return dwarf_hasattr(die, DW_AT_entry_pc) && !dwarf_entrypc(die, &entry) && entry == address;
}

/* The copy that the `nth` mark at an address belongs to, or -1. */
static int copy_marked_at(const struct frame_marks *marks, uint64_t address, unsigned nth)
{
    for (int pass = 0; pass < 2; pass++) {
        VEC_FOREACH (copy, marks->copies) {
            Dwarf_Die *die = frame_die(marks->frame, *copy);
            bool enters = enters_at(die, address);
            if (*copy != marks->frame->index &&
                (pass ? !enters && die_touches(die, address) : enters) && !nth--)
                return *copy;
        }
    }
    return -1;
}

/* By function of the frame, what its statements mean. */
static void find_roles(struct frame_marks *marks, uint8_t *roles)
{
    struct entry_frame *frame = marks->frame;
    AUTO(map_deinit) struct map by_place = {0};
    VEC_FOREACH (copy, marks->copies) {
        marks->copy_of[*copy - frame->index] = *copy + 1;
        marks->has_fragment |= function_is_fragment(frame->image, frame->functions, *copy);
    }
    for (int i = frame->index; i < frame->end; i++) {
        int parent = frame->functions->items[i].parent, *copy = &marks->copy_of[i - frame->index];
        bool is_copy = *copy;
        *copy =
            is_copy || parent < frame->index ? *copy - 1 : marks->copy_of[parent - frame->index];
        if (is_copy)
            roles[i - frame->index] = ROW_BODY;
        else if (*copy < 0)
            roles[i - frame->index] = ROW_CALLER;
    }
    /* A function that both it and its callers use says nothing. */
    for (int i = frame->index; i < frame->end; i++)
        if (roles[i - frame->index] == ROW_OTHER)
            *map_at(&by_place, (uintptr_t)die_origin(frame_die(frame, i)).addr) = 1;
    for (int i = frame->index; i < frame->end; i++)
        if (roles[i - frame->index] == ROW_CALLER &&
            map_get(&by_place, (uintptr_t)die_origin(frame_die(frame, i)).addr))
            roles[i - frame->index] = ROW_OTHER;
}

static void classify_rows(struct frame_marks *marks)
{
    struct entry_frame *frame = marks->frame;
    AUTO_FREE uint8_t *roles = NEW_ARRAY(uint8_t, (size_t)(frame->end - frame->index));
    find_roles(marks, roles);
    uint64_t name = die_declared_at(marks->function);
    const char *file = die_file(marks->function, DW_AT_decl_file);
    for (uint32_t i = 0; i < frame->rows.count; i++) {
        const struct statement_row *row = &frame->rows.items[i];
        int function = frame_row_function(frame, i);
        if (function < 0)
            continue;
        Dwarf_Die *die = frame_die(frame, function);
        uint64_t declared = die_declared_at(die);
        bool at_name = statement_place(row) == declared;
        /* Instances of a template share their lines. */
        if (declared == name && source_paths_equal(row->file, file))
            marks->roles[i] = at_name ? ROW_ENTRY : ROW_BODY;
        else if (!at_name && roles[function - frame->index] == ROW_CALLER)
            marks->roles[i] = ROW_CALLER;
    }
}

/* The statement of the function that follows an entry's mark at its address, or 0. */
static uint64_t first_statement(const struct frame_marks *marks, uint32_t mark)
{
    const statement_row_vec *rows = &marks->frame->rows;
    for (uint32_t i = mark + 1;
         i < rows->count && rows->items[i].address == rows->items[mark].address; i++) {
        if (marks->roles[i])
            return marks->roles[i] == ROW_BODY ? statement_place(&rows->items[i]) : 0;
    }
    return 0;
}

bool marks_is_rest(const struct frame_marks *marks, int copy)
{
    return copy >= 0 && function_is_fragment(marks->frame->image, marks->frame->functions, copy);
}

/* Whether a copy is there, and not only as the caller of its own rest. */
static bool touches_head(const struct frame_marks *marks, uint64_t address)
{
    int copy, innermost = -1;
    for (unsigned nth = 0; (copy = copy_marked_at(marks, address, nth)) >= 0; nth++) {
        if (!marks_is_rest(marks, copy) && enters_at(frame_die(marks->frame, copy), address))
            return true;
        innermost = MAX(innermost, copy);
    }
    return !marks_is_rest(marks, innermost);
}

/* The rest of a split function has an entry's mark too, and then goes on with a later statement. */
static void demote_marks_of_rests(struct frame_marks *marks)
{
    const statement_row_vec *rows = &marks->frame->rows;
    VEC_FOREACH (copy, marks->copies) {
        uint64_t entry;
        if (*copy == marks->frame->index || !marks_is_rest(marks, *copy) ||
            !function_entry(marks->frame->image, marks->frame->functions, *copy, &entry))
            continue;
        const struct node_source *source = &marks->frame->nodes[flow_node_at(marks->graph, entry)];
        for (uint32_t i = source->first_row + source->row_count; i-- > source->first_row;) {
            if (marks->roles[i] == ROW_ENTRY) {
                marks->roles[i] = ROW_BODY;
                break;
            }
        }
    }
    uint64_t head = UINT64_MAX;
    for (uint32_t i = 0; i < rows->count; i++)
        if (marks->roles[i] == ROW_ENTRY && first_statement(marks, i))
            head = MIN(head, first_statement(marks, i));
    for (uint32_t i = 0; i < rows->count; i++) {
        if (marks->roles[i] == ROW_ENTRY &&
            (first_statement(marks, i) > head || !touches_head(marks, rows->items[i].address)))
            marks->roles[i] = ROW_BODY;
    }
}

/* In a function that a macro made, every statement is at the name. */
static bool is_made_by_macro(const struct frame_marks *marks)
{
    const statement_row_vec *rows = &marks->frame->rows;
    bool repeats = false;
    for (uint32_t i = 0; i < rows->count; i++) {
        if (marks->roles[i] == ROW_BODY)
            return false;
        repeats |= i && marks->roles[i] == ROW_ENTRY && marks->roles[i - 1] == ROW_ENTRY;
    }
    return repeats;
}

static bool is_shared_place(const struct frame_marks *marks)
{
    const struct entry_frame *frame = marks->frame;
    for (int i = frame->index; i < frame->end; i++)
        if (marks->copy_of[i - frame->index] != i &&
            die_declared_at(frame_die(frame, i)) == die_declared_at(marks->function))
            return true;
    return false;
}

static void describe_step(struct frame_marks *marks, uint32_t node, bool by_macro, bool shared)
{
    struct entry_frame *frame = marks->frame;
    const struct node_source *source = &frame->nodes[node];
    struct marked_step *step = &marks->steps[node];
    uint64_t address = flow_instruction(marks->graph, node)->address;
    bool in_body = false;
    step->copy = marks_copy_holding(marks, node);
    for (uint32_t i = source->first_row; i < source->first_row + source->row_count; i++) {
        int copy =
            marks->roles[i] == ROW_ENTRY ? copy_marked_at(marks, address, step->entries) : -1;
        if (marks->roles[i] == ROW_ENTRY) {
            bool is_own_start = marks->copy_of[0] >= 0 && copy < 0;
            bool repeats = by_macro && (copy < 0 || !enters_at(frame_die(frame, copy), address));
            if (is_own_start || repeats || (shared && copy < 0))
                marks->roles[i] = shared && copy < 0 ? ROW_OTHER : ROW_BODY;
        }
        if (marks->roles[i] == ROW_ENTRY && step->entries < UINT8_MAX) {
            if (copy >= 0)
                *map_at(&marks->calls->copies, key_pair(node, step->entries)) = (uint64_t)copy + 1;
            step->entries++;
            step->copy = copy;
        }
        step->is_brief |= step->entries > (marks->roles[i] != ROW_CALLER);
        in_body = marks->roles[i] ? marks->roles[i] == ROW_BODY : in_body;
        step->last = marks->roles[i] ? marks->roles[i] : step->last;
    }
    if (step->entries || !in_body)
        return;
    int copy = step->copy >= 0 ? step->copy : copy_marked_at(marks, address, 0);
    step->copy = copy;
    step->evidence = copy >= 0 ? EVIDENCE_ROW : EVIDENCE_NONE;
}

void frame_marks_read(struct frame_marks *marks)
{
    marks->copy_of = NEW_ARRAY(int, (size_t)(marks->frame->end - marks->frame->index));
    marks->roles = NEW_ARRAY(uint8_t, marks->frame->rows.count + 1);
    marks->steps = NEW_ARRAY(struct marked_step, marks->graph->outside + 1);
    classify_rows(marks);
    if (marks->has_fragment)
        demote_marks_of_rests(marks);
    bool by_macro = is_made_by_macro(marks), shared = is_shared_place(marks);
    for (uint32_t node = 0; node < marks->graph->outside; node++)
        describe_step(marks, node, by_macro, shared);
}

void frame_marks_deinit(struct frame_marks *marks)
{
    free(marks->copy_of);
    free(marks->roles);
    free(marks->steps);
}

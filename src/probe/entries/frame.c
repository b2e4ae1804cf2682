#include "probe/entries/frame.h"

#include "base/sort.h"
#include "base/text.h"
#include "probe/sites/source.h"

static void index_rows(struct entry_frame *frame)
{
    const struct flow_graph *graph = &frame->graph;
    uint32_t row = 0;
    for (uint32_t node = 0; node < graph->outside; node++) {
        uint64_t address = flow_instruction(graph, node)->address;
        while (row < frame->rows.count && frame->rows.items[row].address < address)
            row++;
        struct node_source *source = &frame->nodes[node];
        source->first_row = row;
        while (row < frame->rows.count && frame->rows.items[row].address == address)
            row++;
        source->row_count = row - source->first_row;
        source->row = (int)row - 1;
    }
    frame->nodes[graph->outside].row = -1;
}

static void index_owners(struct entry_frame *frame)
{
    const struct flow_graph *graph = &frame->graph;
    for (uint32_t node = 0; node <= graph->outside; node++)
        frame->nodes[node].owner = frame->index;
    for (int i = frame->index + 1; i < frame->end; i++) {
        Dwarf_Addr base, start, end;
        if (frame->functions->items[i].frame != frame->index)
            continue;
        for (ptrdiff_t at = 0;
             (at = dwarf_ranges(frame_die(frame, i), at, &base, &start, &end)) > 0;)
            for (uint32_t node = flow_node_at(graph, start);
                 node < graph->outside && flow_instruction(graph, node)->address < end; node++)
                frame->nodes[node].owner = i;
    }
}

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct keyed *)a)->key, ((const struct keyed *)b)->key);
}

static void read_rows(struct entry_frame *frame)
{
    Dwarf_Die *die = frame_die(frame, frame->index);
    AUTO_VEC VEC(struct keyed) ranges = {0};
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        VEC_PUSH(&ranges, (struct keyed){start, end});
    VEC_SORT(&ranges, compare_ranges);
    VEC_FOREACH (range, &ranges) {
        line_rows_between(die, range->key, range->value, &frame->rows);
    }
}

/* After link-time optimisation some functions have none, whatever the options were. */
static bool has_marks(const struct entry_frame *frame)
{
    if (!die_has_statement_marks(frame_die(frame, frame->index)))
        return false;
    for (int i = frame->index + 1; i < frame->end; i++)
        if (dwarf_hasattr(frame_die(frame, i), DW_AT_entry_pc))
            return true;
    for (size_t i = 1; i < frame->rows.count; i++)
        if (frame->rows.items[i].address == frame->rows.items[i - 1].address &&
            frame->rows.items[i].address != frame->graph.code.entry &&
            frame->rows.items[i - 1].starts_statement)
            return true;
    return false;
}

bool entry_frame_init(struct entry_frame *frame, struct probe_image *image,
                      const function_die_vec *functions, int index)
{
    *frame = (struct entry_frame){.image = image, .functions = functions, .index = index};
    frame->end = index + 1;
    /* Nested functions may lie between its inlined calls. */
    for (int i = index; i < (int)functions->count && functions->items[i].frame >= index; i++) {
        if (functions->items[i].frame == index)
            frame->end = i + 1;
    }
    struct probe_site site = {.frame = *frame_die(frame, index)};
    if (!function_entry(image, functions, index, &site.frame_entry) ||
        !flow_graph_init(&frame->graph, image, &site))
        return false;
    frame->nodes = NEW_ARRAY(struct node_source, frame->graph.outside + 1);
    index_rows(frame);
    index_owners(frame);
    flow_loops_find(&frame->graph, &frame->loops);
    return true;
}

void entry_frame_read_lines(struct entry_frame *frame)
{
    if (frame->has_lines)
        return;
    frame->has_lines = true;
    read_rows(frame);
    index_rows(frame);
    frame->has_marks = has_marks(frame);
}

void entry_frame_deinit(struct entry_frame *frame)
{
    flow_graph_deinit(&frame->graph);
    flow_loops_deinit(&frame->loops);
    VEC_FREE(&frame->rows);
    free(frame->nodes);
    free(frame->row_functions);
}

bool frame_is_within(const struct entry_frame *frame, int function, int outer)
{
    while (function > outer)
        function = frame->functions->items[function].parent;
    return function == outer;
}

struct statement_row frame_place(const struct entry_frame *frame, uint32_t node)
{
    int row = frame->nodes[node].row;
    return row < 0 ? (struct statement_row){0} : frame->rows.items[row];
}

static bool calls(const struct entry_frame *frame, const struct instruction *instruction)
{
    return instruction->kind == INSTRUCTION_CALL ||
           (instruction->kind == INSTRUCTION_JUMP && instruction->target_kind != TARGET_NONE &&
            flow_node_at(&frame->graph, instruction->target) == frame->graph.outside);
}

bool effects_reach_outside(enum arch arch, const struct instruction_effects *effects,
                           bool has_frame_pointer)
{
    const struct register_roles *roles = register_roles(arch);
    for (unsigned i = 0; i < effects->count; i++) {
        const struct instruction_effect *effect = &effects->list[i];
        if (effect->kind == EFFECT_STORE && effect->base != roles->sp &&
            (effect->base != roles->fp || !has_frame_pointer))
            return true;
    }
    return effects->enters_kernel;
}

bool frame_has_effect(const struct entry_frame *frame, uint32_t node)
{
    const struct instruction *instruction = flow_instruction(&frame->graph, node);
    if (instruction->kind != INSTRUCTION_OTHER)
        return calls(frame, instruction) ||
               (instruction->kind == INSTRUCTION_JUMP && instruction->target_kind == TARGET_NONE &&
                flow_count_out(&frame->graph, node) == 1);
    struct instruction_effects effects;
    image_decode(frame->image, instruction->address, &effects);
    return effects_reach_outside(frame->image->arch, &effects, false);
}

bool frame_decides_or_calls(const struct entry_frame *frame, uint32_t node)
{
    const struct instruction *instruction = flow_instruction(&frame->graph, node);
    return calls(frame, instruction) || instruction->kind == INSTRUCTION_BRANCH ||
           (instruction->kind == INSTRUCTION_JUMP && instruction->target_kind == TARGET_NONE);
}

bool frame_loop_is_own(const struct entry_frame *frame, const struct flow_loop *loop, int copy)
{
    VEC_FOREACH (node, &loop->nodes) {
        if (!frame_is_within(frame, frame->nodes[*node].owner, copy) &&
            frame_decides_or_calls(frame, *node) && frame_place(frame, *node).line)
            return false;
    }
    return true;
}

bool frame_is_in_own_loop(const struct entry_frame *frame, uint32_t node, int copy)
{
    VEC_FOREACH (loop, &frame->loops) {
        bool own = frame_loop_is_own(frame, loop, copy);
        for (size_t i = 0; own && i < loop->nodes.count; i++)
            if (loop->nodes.items[i] == node)
                return true;
    }
    return false;
}

enum source_answer frame_any_loops(const struct entry_frame *frame, struct source_reader *source,
                                   int inner, int outer)
{
    enum source_answer answer = SOURCE_NO;
    for (int i = inner; answer == SOURCE_NO && i > outer; i = frame->functions->items[i].parent)
        answer = source_body_loops(source, frame_die(frame, i));
    return answer;
}

const char *doubt_at(struct probe_image *image, uint64_t address, const char *doubt)
{
    struct probe_site site = {.symbol = image_function_at(image, address)};
    return arena_printf(&image->arena, "at %s, %s", site_address_text(image, &site, address),
                        doubt);
}

struct declared_function {
    const char *file;
    uint64_t place;
    int function;
};

static void assign_rows(struct entry_frame *frame)
{
    AUTO_VEC VEC(struct declared_function) declarations = {0};
    AUTO(map_deinit) struct map known = {0};
    for (int i = frame->index; i < frame->end; i++) {
        Dwarf_Die *die = frame_die(frame, i);
        if (frame->functions->items[i].frame == frame->index &&
            !(*map_at(&known, (uintptr_t)die_origin(die).addr))++)
            VEC_PUSH(&declarations,
                     (struct declared_function){.file = die_file(die, DW_AT_decl_file),
                                                .place = die_declared_at(die),
                                                .function = i});
    }
    frame->row_functions = NEW_ARRAY(int, frame->rows.count + 1);
    for (size_t i = 0; i < frame->rows.count; i++) {
        const struct statement_row *row = &frame->rows.items[i];
        struct declared_function best = {.function = -1};
        VEC_FOREACH (declaration, &declarations) {
            if (row->starts_statement && declaration->place > best.place &&
                declaration->place <= statement_place(row) &&
                (declaration->file == row->file ||
                 source_paths_equal(declaration->file, row->file)))
                best = *declaration;
        }
        frame->row_functions[i] = best.function;
    }
}

int frame_row_function(struct entry_frame *frame, uint32_t row)
{
    if (!frame->row_functions)
        assign_rows(frame);
    return frame->row_functions[row];
}

/* After link-time optimisation, each file that has a header's function gives it an origin. */
bool dies_share_source(Dwarf_Die *a, Dwarf_Die *b)
{
    Dwarf_Die origin = die_origin(a);
    return origin.addr == die_origin(b).addr ||
           (text_equals_nullable(dwarf_diename(a), dwarf_diename(b)) &&
            die_declared_at(a) == die_declared_at(b) &&
            text_equals_nullable(die_linkage_name(a), die_linkage_name(b)) &&
            (die_is_c(&origin) || die_linkage_name(a)));
}

void frame_calls_init(struct frame_calls *calls, const struct entry_frame *frame)
{
    *calls = (struct frame_calls){.starts = NEW_ARRAY(uint8_t, frame->graph.edges.count)};
}

void frame_calls_deinit(struct frame_calls *calls)
{
    free(calls->starts);
    map_deinit(&calls->copies);
}

void frame_calls_doubt(struct frame_calls *calls, uint32_t node, const char *doubt)
{
    if (calls->doubt)
        return;
    calls->doubt = doubt;
    calls->doubt_node = node;
}

#include "probe/sites/function_code.h"

#include "base/sort.h"
#include "base/text.h"

#include <inttypes.h>

static void decode_range(struct function_code *code, struct probe_image *image, uint64_t start,
                         uint64_t end)
{
    struct cursor bytes = image_bytes(image, start);
    size_t size = end > start ? MIN(end - start, cursor_left(&bytes)) : 0;
    for (size_t at = 0; at < size; at += VEC_LAST(&code->instructions).length)
        VEC_PUSH(&code->instructions,
                 instruction_decode(image->arch, bytes.at + at, size - at, start + at));
}

static int compare_instructions(const void *a, const void *b)
{
    return COMPARE(((const struct instruction *)a)->address,
                   ((const struct instruction *)b)->address);
}

void function_code_init(struct function_code *code, struct probe_image *image,
                        struct probe_site *site)
{
    *code = (struct function_code){.entry = site->frame_entry};
    Dwarf_Addr base, start, end;
    if (site_frame(site)) {
        for (ptrdiff_t at = 0; (at = dwarf_ranges(&site->frame, at, &base, &start, &end)) > 0;)
            decode_range(code, image, start, end);
    } else if (site->symbol) {
        AUTO_FREE char *cold_name = xasprintf("%s.cold", site->symbol->name);
        const struct symbol_entry *parts[] = {site->symbol, image_symbol_named(image, cold_name)};
        for (size_t i = 0; i < COUNT_OF(parts) && parts[i]; i++)
            decode_range(code, image, parts[i]->address, parts[i]->address + parts[i]->size);
    }
    VEC_SORT(&code->instructions, compare_instructions);
}

void function_code_deinit(struct function_code *code)
{
    VEC_FREE(&code->instructions);
}

const struct instruction *function_code_at(const struct function_code *code, uint64_t address)
{
    size_t count = count_at_most(code->instructions.items, code->instructions.count,
                                 sizeof(struct instruction), address);
    const struct instruction *instruction = count ? &code->instructions.items[count - 1] : NULL;
    return instruction && address - instruction->address < instruction->length ? instruction : NULL;
}

static bool jumps_directly(const struct instruction *instruction)
{
    return (instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_BRANCH) &&
           instruction->target_kind == TARGET_CODE;
}

static bool falls_through(const struct instruction *instruction)
{
    return instruction->kind != INSTRUCTION_JUMP && instruction->kind != INSTRUCTION_RETURN &&
           instruction->kind != INSTRUCTION_TRAP;
}

bool function_code_loops_to(const struct function_code *code, uint64_t address)
{
    VEC_FOREACH (instruction, &code->instructions) {
        if (jumps_directly(instruction) && instruction->target == address &&
            instruction->address >= address)
            return true;
    }
    return false;
}

struct node {
    size_t first_mark, mark_count;
    bool entered; /* some instruction leads here */
    bool seen;
};

struct flow {
    const struct function_code *code;
    flow_mark_vec *marks;
    struct node *nodes;
    VEC(size_t) pending;
};

static struct node *node_at(struct flow *flow, uint64_t address)
{
    const struct instruction *instruction = function_code_at(flow->code, address);
    return instruction ? &flow->nodes[instruction - flow->code->instructions.items] : NULL;
}

static void arrive(struct flow *flow, uint64_t address)
{
    struct node *node = node_at(flow, address);
    if (node && !node->seen) {
        node->seen = true;
        VEC_PUSH(&flow->pending, (size_t)(node - flow->nodes));
    }
}

static void pass(struct flow *flow, size_t index, bool fresh)
{
    const struct instruction *instruction = &flow->code->instructions.items[index];
    for (size_t i = 0; i < flow->nodes[index].mark_count; i++) {
        struct flow_mark *mark = &flow->marks->items[flow->nodes[index].first_mark + i];
        mark->first |= fresh && mark->kind == MARK_CANDIDATE;
        fresh = mark->kind == MARK_OTHER ? fresh : mark->kind == MARK_RESET;
    }
    if (fresh && falls_through(instruction))
        arrive(flow, instruction->address + instruction->length);
    if (fresh && jumps_directly(instruction))
        arrive(flow, instruction->target);
}

static void link_nodes(struct flow *flow)
{
    for (size_t i = flow->marks->count; i--;) {
        struct node *node = node_at(flow, flow->marks->items[i].address);
        if (node) {
            node->first_mark = i;
            node->mark_count++;
        }
    }
    VEC_FOREACH (instruction, &flow->code->instructions) {
        struct node *target =
            jumps_directly(instruction) ? node_at(flow, instruction->target) : NULL;
        if (target)
            target->entered = true;
    }
    bool runs_on = false;
    for (size_t i = 0; i < flow->code->instructions.count; i++) {
        const struct instruction *instruction = &flow->code->instructions.items[i];
        flow->nodes[i].entered |= runs_on;
        bool padding = instruction->kind == INSTRUCTION_NOP && !flow->nodes[i].entered;
        runs_on = falls_through(instruction) && !padding;
    }
}

void function_code_find_first(const struct function_code *code, flow_mark_vec *marks)
{
    size_t count = code->instructions.count;
    AUTO_FREE struct node *nodes = NEW_ARRAY(struct node, count + 1);
    struct flow flow = {.code = code, .marks = marks, .nodes = nodes};
    link_nodes(&flow);
    arrive(&flow, code->entry);
    bool has_table = false;
    for (size_t i = 0; i < count; i++)
        has_table |= code->instructions.items[i].kind == INSTRUCTION_JUMP &&
                     code->instructions.items[i].target_kind == TARGET_NONE;
    for (size_t i = 0; i < count; i++) {
        if (has_table && nodes[i].mark_count && !nodes[i].entered)
            arrive(&flow, code->instructions.items[i].address);
        pass(&flow, i, false);
    }
    while (flow.pending.count)
        pass(&flow, flow.pending.items[--flow.pending.count], true);
    VEC_FREE(&flow.pending);

    struct flow_mark *earliest = NULL;
    VEC_FOREACH (mark, marks) {
        if (mark->first)
            return;
        if (!earliest && mark->kind == MARK_CANDIDATE)
            earliest = mark;
    }
    if (earliest)
        earliest->first = true;
}

/* Without a symbol, a row of the unwind table still starts at an instruction. */
static void decode_unwind_row(struct function_code *code, struct probe_image *image,
                              uint64_t address)
{
    AUTO_FREE Dwarf_Frame *row = image->elf ? image_unwind_row(image, address) : NULL;
    Dwarf_Addr start, end;
    if (row && dwarf_frame_info(row, &start, &end, NULL) >= 0)
        decode_range(code, image, start, end);
}

struct error *function_code_check_boundary(struct probe_image *image, struct probe_site *site)
{
    if (site->address == site->frame_entry)
        return NULL;
    AUTO(function_code_deinit) struct function_code code;
    function_code_init(&code, image, site);
    if (!code.instructions.count)
        decode_unwind_row(&code, image, site->address);
    const struct instruction *holder = function_code_at(&code, site->address);
    uint64_t start = holder ? holder->address : site->address;
    if (image->arch == ARCH_AARCH64)
        start = site->address & ~UINT64_C(3);
    else if (!holder && image->kind == IMAGE_USER && !image->options->force)
        return error_new("cannot tell whether 0x%" PRIx64
                         " starts an instruction, since no function "
                         "of %s is known to hold it\n"
                         "a probe inside an instruction corrupts the program; -f places it anyway",
                         site->address, image->name);
    if (start == site->address)
        return NULL;

    uint64_t next = start + (holder ? holder->length : 4);
    if (!site->symbol)
        return error_new("0x%" PRIx64 " is inside an instruction; the nearest start at 0x%" PRIx64
                         " and 0x%" PRIx64,
                         site->address, start, next);
    uint64_t base = site->symbol->address;
    return error_new("%s+%" PRIu64 " is inside an instruction, not on an instruction boundary; the "
                     "nearest start at +%" PRIu64 " and +%" PRIu64,
                     site->symbol->name, site->address - base, start - base, next - base);
}

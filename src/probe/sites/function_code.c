#include "probe/sites/function_code.h"

#include "base/sort.h"
#include "probe/fetch/location.h"
#include "probe/sites/code_index.h"

#include <inttypes.h>

struct instruction image_decode(struct probe_image *image, uint64_t address,
                                struct instruction_effects *effects)
{
    struct cursor bytes = image_bytes(image, address);
    enum arch arch = cursor_left(&bytes) ? image->arch : ARCH_OTHER;
    return instruction_decode_effects(arch, bytes.at, cursor_left(&bytes), address, effects);
}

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

static bool has_way_out(const struct function_code *part, const struct function_code *whole)
{
    VEC_FOREACH (instruction, &part->instructions) {
        bool jumps =
            instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_BRANCH;
        if (instruction->kind == INSTRUCTION_RETURN ||
            (jumps && (instruction->target_kind != TARGET_CODE ||
                       (!function_code_at(part, instruction->target) &&
                        !function_code_at(whole, instruction->target)))))
            return true;
    }
    return false;
}

/* A stripped cold part has no name. It is entered with a frame already built, or never leaves. */
static void add_cold_part(struct function_code *code, struct probe_image *image, uint64_t target)
{
    uint64_t start, end;
    struct frame_address cfa;
    if (function_code_at(code, target) || image_function_at(image, target) ||
        !code_index_range(image, target, &start, &end) || function_code_at(code, start) ||
        !frame_address_at(image, target, &cfa))
        return;
    AUTO(function_code_deinit) struct function_code part = {0};
    decode_range(&part, image, start, end);
    if (frame_address_is_initial(image->arch, &cfa) && has_way_out(&part, code))
        return;
    VEC_FOREACH (instruction, &part.instructions) {
        VEC_PUSH(&code->instructions, *instruction);
    }
    VEC_SORT(&code->instructions, compare_instructions);
}

static void decode_without_dwarf(struct function_code *code, struct probe_image *image,
                                 const struct probe_site *site)
{
    uint64_t start, end;
    if (site->symbol && site->symbol->size) {
        AUTO_FREE char *cold_name = xasprintf("%s.cold", site->symbol->name);
        const struct symbol_entry *parts[] = {site->symbol, image_symbol_named(image, cold_name)};
        for (size_t i = 0; i < COUNT_OF(parts) && parts[i]; i++)
            decode_range(code, image, parts[i]->address, parts[i]->address + parts[i]->size);
    } else if (code_index_range(image, site->address, &start, &end)) {
        decode_range(code, image, start, end);
        code->entry = code->entry ? code->entry : start;
    }
    VEC_SORT(&code->instructions, compare_instructions);
    if (image->kind != IMAGE_USER)
        return;
    AUTO_VEC u64_vec targets = {0};
    VEC_FOREACH (instruction, &code->instructions) {
        if (instruction_jumps_directly(instruction) && !function_code_at(code, instruction->target))
            VEC_PUSH(&targets, instruction->target);
    }
    VEC_FOREACH (target, &targets) {
        add_cold_part(code, image, *target);
    }
}

void function_code_init(struct function_code *code, struct probe_image *image,
                        struct probe_site *site)
{
    *code = (struct function_code){.entry = site->frame_entry};
    if (!site_frame(site)) {
        decode_without_dwarf(code, image, site);
        return;
    }
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&site->frame, at, &base, &start, &end)) > 0;)
        decode_range(code, image, start, end);
    VEC_SORT(&code->instructions, compare_instructions);
}

void function_code_init_at(struct function_code *code, struct probe_image *image, uint64_t address)
{
    struct probe_site site = {.address = address, .symbol = image_function_at(image, address)};
    site.frame_entry = site.symbol ? site.symbol->address : 0;
    function_code_init(code, image, &site);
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

bool function_code_loops_to(const struct function_code *code, uint64_t address)
{
    VEC_FOREACH (instruction, &code->instructions) {
        if (instruction_jumps_directly(instruction) && instruction->target == address &&
            instruction->address >= address)
            return true;
    }
    return false;
}

static bool x86_jumps_by_table(struct probe_image *image, const struct function_code *code,
                               const struct instruction *jump)
{
    enum {
        NOTRACK = 0x3e,
        ADD = 0x01,
        REX_W = 0x48,
        THROUGH_INDEX = 0x24,
        NO_BASE = 0xc5
    };
    struct cursor bytes = image_bytes(image, jump->address);
    uint8_t first = cursor_u8(&bytes);
    if (first == NOTRACK)
        return true;
    if (first != 0xff)
        cursor_u8(&bytes);
    uint8_t operand = cursor_u8(&bytes);
    if (operand == THROUGH_INDEX && (cursor_u8(&bytes) & 0xc7) == NO_BASE) {
        struct cursor table = image_bytes(image, cursor_u32(&bytes));
        return function_code_at(code, cursor_u64(&table)) != NULL;
    }
    /* Position-independent tables hold offsets, which are added to the table's address. */
    for (const struct instruction *before = jump;
         operand >= 0xe0 && before > code->instructions.items && jump - before < 3;) {
        bytes = image_bytes(image, (--before)->address);
        if ((cursor_u8(&bytes) & 0xf8) == REX_W && cursor_u8(&bytes) == ADD &&
            (cursor_u8(&bytes) & 0xc7) == (operand & 0xc7))
            return true;
    }
    return false;
}

bool function_code_jumps_by_table(const struct function_code *code, struct probe_image *image,
                                  const struct instruction *jump)
{
    if (image->arch == ARCH_X86_64)
        return x86_jumps_by_table(image, code, jump);
    struct cursor before = image_bytes(image, jump->address - 4);
    return cursor_u32(&before) >> 24 == 0x8b; /* add, of two registers */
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
    if (fresh && instruction_falls_through(instruction))
        arrive(flow, instruction->address + instruction->length);
    if (fresh && instruction_jumps_directly(instruction))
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
            instruction_jumps_directly(instruction) ? node_at(flow, instruction->target) : NULL;
        if (target)
            target->entered = true;
    }
    bool runs_on = false;
    for (size_t i = 0; i < flow->code->instructions.count; i++) {
        const struct instruction *instruction = &flow->code->instructions.items[i];
        flow->nodes[i].entered |= runs_on;
        bool padding = instruction->kind == INSTRUCTION_NOP && !flow->nodes[i].entered;
        runs_on = instruction_falls_through(instruction) && !padding;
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

static bool reads_as_data(const struct function_code *code, struct probe_image *image,
                          uint64_t address)
{
    VEC_FOREACH (instruction, &code->instructions) {
        struct instruction_effects effects;
        if (instruction->target_kind != TARGET_DATA || !function_code_at(code, instruction->target))
            continue;
        image_decode(image, instruction->address, &effects);
        if (effects.count && effects.list->kind == EFFECT_LOAD &&
            address - instruction->target < effects.list->bits / 8)
            return true;
    }
    return false;
}

struct error *function_code_check_boundary(struct probe_image *image, struct probe_site *site)
{
    if (site->address == site->frame_entry)
        return NULL;
    AUTO(function_code_deinit) struct function_code code;
    function_code_init(&code, image, site);
    const struct instruction *holder = function_code_at(&code, site->address);
    uint64_t start = holder ? holder->address : site->address;
    if (image->arch == ARCH_AARCH64)
        start = site->address & ~UINT64_C(3);
    if (!holder && image->kind == IMAGE_USER && !image->options->force)
        return error_new("cannot tell whether 0x%" PRIx64
                         " starts an instruction, since no function "
                         "of %s is known to hold it\n"
                         "a probe inside an instruction corrupts the program; -f places it anyway",
                         site->address, image->name);
    if (reads_as_data(&code, image, site->address))
        return error_new("%s holds a constant that the function reads, and no instruction",
                         site_address_text(image, site, site->address));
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

#include "probe/sites/basic_block.h"

#include "probe/dwarf/dies.h"
#include "probe/fetch/location.h"
#include "probe/sites/code_index.h"

enum {
    MOST_INSTRUCTIONS = 48, /* on each side */
    SHORT_JUMP_REACH = 130,
    LONGEST_GAP = 4096,
    MOST_DATA_SEARCHED = 8 << 20, /* in one section */
    X86_NOTRACK = 0x3e,
};

struct block_search {
    struct probe_image *image;
    const struct function_code *code;
    const struct instruction *here;
    struct basic_block block;
};

static bool runs_into_next(const struct instruction *instruction)
{
    return (instruction->kind == INSTRUCTION_OTHER || instruction->kind == INSTRUCTION_NOP) &&
           instruction->address + instruction->length == instruction[1].address;
}

static struct basic_block straight_line(const struct function_code *code,
                                        const struct instruction *here)
{
    struct basic_block block = {here, here};
    /* No-ops before an instruction may be padding that never runs. */
    while (block.first > code->instructions.items && here - block.first < MOST_INSTRUCTIONS &&
           block.first[-1].kind != INSTRUCTION_NOP && runs_into_next(block.first - 1))
        block.first--;
    while (block.last < &VEC_LAST(&code->instructions) && block.last - here < MOST_INSTRUCTIONS &&
           runs_into_next(block.last))
        block.last++;
    return block;
}

static bool is_inside(const struct basic_block *block, uint64_t address)
{
    return address > block->first->address && address <= block->last->address;
}

/* Control can arrive at `address` from elsewhere. Hand-written code jumps over a prefix too. */
static void cut_at(struct block_search *search, uint64_t address)
{
    struct basic_block *block = &search->block;
    if (!is_inside(block, address))
        return;
    if (address > search->here->address) {
        while (block->last->address >= address)
            block->last--;
    } else {
        while (block->first->address < address)
            block->first++;
    }
}

static void cut_at_direct_targets(struct block_search *search, const struct function_code *code)
{
    VEC_FOREACH (instruction, &code->instructions) {
        if (instruction->target_kind == TARGET_CODE)
            cut_at(search, instruction->target);
    }
}

/* The kernel may send a thread from anywhere in such a sequence to its abort handler. */
static void cut_at_restartable(struct block_search *search)
{
    for (const struct instruction *at = search->block.first + 1; at <= search->block.last; at++)
        if (code_index_is_restartable(search->image, at->address) ||
            code_index_is_restartable(search->image, at[-1].address))
            cut_at(search, at->address);
}

static bool is_endbr(struct probe_image *image, uint64_t address)
{
    struct cursor bytes = image_bytes(image, address);
    return image->arch == ARCH_X86_64 && cursor_u32(&bytes) == 0xfa1e0ff3;
}

static bool may_land_at(struct block_search *search, const struct instruction *jump,
                        uint64_t address)
{
    struct probe_image *image = search->image;
    struct cursor bytes = image_bytes(image, jump->address);
    if (is_endbr(image, search->code->entry) && cursor_u8(&bytes) != X86_NOTRACK)
        return is_endbr(image, address);
    /* A jump leaves the stack as it is. */
    struct frame_address from, to;
    return !frame_address_at(image, jump->address, &from) ||
           !frame_address_at(image, address, &to) ||
           (from.register_number == to.register_number && from.offset == to.offset);
}

/* By a table of offsets, or from a label of its own. */
static bool may_compute_own_address(const struct block_search *search)
{
    VEC_FOREACH (instruction, &search->code->instructions) {
        struct instruction_effects effects;
        image_decode(search->image, instruction->address, &effects);
        const struct instruction_effect *first = effects.list;
        if ((effects.count && first->kind == EFFECT_LOAD && first->base == REGISTER_OTHER &&
             first->bits == 32) ||
            (instruction->target_kind == TARGET_DATA &&
             function_code_at(search->code, instruction->target)))
            return true;
    }
    return false;
}

/* As a pointer or a relocation in the file's data, or as a constant in the function. */
static bool address_is_stored(const struct block_search *search, uint64_t address)
{
    const struct elf_file *file = search->image->elf;
    VEC_FOREACH (instruction, &search->code->instructions) {
        struct cursor bytes = image_bytes(search->image, instruction->address);
        if (memmem(bytes.at, instruction->length, &address, sizeof(uint32_t)))
            return true;
    }
    VEC_FOREACH (section, &file->sections) {
        if (section->flags & SHF_ALLOC && !(section->flags & SHF_EXECINSTR) && section->data &&
            (section->size > MOST_DATA_SEARCHED ||
             memmem(section->data, section->size, &address, sizeof address)))
            return true;
    }
    return !file->sections.count;
}

static void cut_at_indirect_targets(struct block_search *search)
{
    for (const struct instruction *at = search->block.first + 1; at <= search->block.last; at++) {
        bool reachable = false;
        VEC_FOREACH (jump, &search->code->instructions) {
            reachable =
                reachable || (jump->kind == INSTRUCTION_JUMP && jump->target_kind == TARGET_NONE &&
                              may_land_at(search, jump, at->address));
        }
        /* A jump to an address that nothing can know is a tail call. */
        if (reachable && (search->image->arch != ARCH_X86_64 || may_compute_own_address(search) ||
                          address_is_stored(search, at->address)))
            cut_at(search, at->address);
    }
}

/* For padding and start-up code, which lie between the functions that are known. */
static bool may_start_instruction(struct probe_image *image, uint64_t address)
{
    uint64_t start, at = 0;
    if (code_index_range(image, address, &start, &at) || !at || address - at > LONGEST_GAP)
        return true;
    while (at < address) {
        struct instruction instruction = image_decode(image, at, NULL);
        if (instruction.kind == INSTRUCTION_INVALID)
            return true;
        at += instruction.length;
    }
    return at == address;
}

/* Any two bytes may look like a short jump, so the function that holds them is decoded. */
static void cut_at_short_jumps(struct block_search *search)
{
    struct probe_image *image = search->image;
    uint64_t first = search->block.first->address;
    for (uint64_t at = first - MIN(first, SHORT_JUMP_REACH);
         at < search->block.last->address + SHORT_JUMP_REACH; at++) {
        if (function_code_at(search->code, at))
            continue;
        struct cursor bytes = image_bytes(image, at);
        uint64_t target;
        if (!instruction_may_jump_short(bytes.at, cursor_left(&bytes), at, &target) ||
            !is_inside(&search->block, target))
            continue;
        AUTO(function_code_deinit) struct function_code neighbour;
        function_code_init_at(&neighbour, image, at);
        if (neighbour.instructions.count)
            cut_at_direct_targets(search, &neighbour);
        else if (may_start_instruction(image, at))
            cut_at(search, target);
    }
}

/* A cold part that is not known as such may lie anywhere, but the function jumps to it. */
static void cut_at_jumps_back(struct block_search *search)
{
    uint64_t here = search->here->address;
    VEC_FOREACH (jump, &search->code->instructions) {
        if (!instruction_jumps_directly(jump) || function_code_at(search->code, jump->target) ||
            MAX(jump->target, here) - MIN(jump->target, here) < CODE_INDEX_REACH / 2)
            continue;
        AUTO(function_code_deinit) struct function_code part;
        function_code_init_at(&part, search->image, jump->target);
        cut_at_direct_targets(search, &part);
    }
}

/* Functions in assembler share code with the others of their source file. */
static void cut_at_foreign_targets(struct block_search *search)
{
    struct probe_image *image = search->image;
    for (const struct instruction *at = search->block.first + 1; at <= search->block.last; at++) {
        const struct symbol_entry *symbol = image_function_at(image, at->address);
        if ((symbol && symbol->address == at->address) ||
            code_index_may_be_target(image, at->address))
            cut_at(search, at->address);
    }
    cut_at_jumps_back(search);
    if (image->arch == ARCH_X86_64 && search->block.first < search->block.last)
        cut_at_short_jumps(search);
}

struct basic_block basic_block_around(struct probe_image *image, struct probe_site *site,
                                      const struct function_code *code,
                                      const struct instruction *here)
{
    struct block_search search = {
        .image = image, .code = code, .here = here, .block = straight_line(code, here)};
    cut_at(&search, code->entry);
    cut_at_direct_targets(&search, code);
    cut_at_restartable(&search);
    cut_at_indirect_targets(&search);
    if (!site_frame(site) || die_language(&site->frame) == DW_LANG_Mips_Assembler)
        cut_at_foreign_targets(&search);
    return search.block;
}

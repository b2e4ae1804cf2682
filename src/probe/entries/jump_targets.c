#include "probe/entries/jump_targets.h"

#include "base/text.h"
#include "binary/elf/elf_symbols.h"
#include "binary/elf/plt.h"
#include "probe/dwarf/dies.h"
#include "probe/sites/exits.h"

enum {
    MOST_CASES = 4096,
    TABLE_REACH = 8, /* instructions between taking a table's address and the jump */
};

struct jump_table {
    uint64_t address;
    const struct instruction *user;
    bool claimed;
};
typedef VEC(struct jump_table) jump_table_vec;

static bool starts_instruction(const struct function_code *code, uint64_t address)
{
    const struct instruction *instruction = function_code_at(code, address);
    return instruction && instruction->address == address;
}

static bool is_indirect_jump(const struct instruction *instruction)
{
    return instruction->kind == INSTRUCTION_JUMP && instruction->target_kind == TARGET_NONE;
}

/* The table of `jmp *TABLE(,%reg,8)`, as code at a fixed address has it; or 0. */
static uint64_t absolute_table(struct probe_image *image, const struct instruction *jump)
{
    enum {
        OPERAND_BYTES = 6,
        THROUGH_INDEX = 0x24,
        NO_BASE = 0xc5
    };
    if (jump->length <= OPERAND_BYTES)
        return 0;
    struct cursor bytes = image_bytes(image, jump->address + jump->length - OPERAND_BYTES);
    if (cursor_u8(&bytes) != THROUGH_INDEX || (cursor_u8(&bytes) & 0xc7) != NO_BASE)
        return 0;
    return (uint64_t)(int64_t)(int32_t)cursor_u32(&bytes);
}

/* A table holds offsets from itself or addresses, and ends where they stop making sense. */
static void read_table(struct probe_image *image, const struct function_code *code,
                       const jump_table_vec *tables, uint64_t table, u64_vec *targets)
{
    struct cursor offsets = image_bytes(image, table);
    uint64_t size = MIN(cursor_left(&offsets), MOST_CASES * sizeof(uint64_t));
    VEC_FOREACH (other, tables) {
        if (other->address > table)
            size = MIN(size, other->address - table);
    }
    offsets = cursor_take(&offsets, size);
    struct cursor addresses = offsets;
    size_t before = targets->count;
    while (cursor_left(&offsets) >= sizeof(int32_t)) {
        uint64_t target = table + (uint64_t)(int64_t)(int32_t)cursor_u32(&offsets);
        if (!starts_instruction(code, target))
            break;
        VEC_PUSH(targets, target);
    }
    if (targets->count > before)
        return;
    for (uint64_t slot = table; cursor_left(&addresses) >= sizeof slot; slot += sizeof slot) {
        uint64_t target = cursor_u64(&addresses);
        struct elf_relocation relocation;
        if (!target && elf_relocation_at(image->elf, slot, &relocation))
            target = (uint64_t)relocation.addend;
        if (!starts_instruction(code, target))
            break;
        VEC_PUSH(targets, target);
    }
}

/* The last table that the straight line before a jump names, or NULL. */
static struct jump_table *table_before(const jump_table_vec *tables, const struct instruction *jump)
{
    struct jump_table *found = NULL;
    VEC_FOREACH (table, tables) {
        bool straight = table->user <= jump && jump - table->user <= TABLE_REACH;
        for (const struct instruction *at = table->user; straight && at < jump; at++)
            straight = instruction_falls_through(at) && at->kind != INSTRUCTION_CALL;
        found = straight ? table : found;
    }
    return found;
}

static void find_tables(struct probe_image *image, const struct function_code *code,
                        jump_table_vec *tables)
{
    AUTO_VEC jump_table_vec none = {0};
    AUTO_VEC u64_vec targets = {0};
    VEC_FOREACH (instruction, &code->instructions) {
        uint64_t address = instruction->target_kind == TARGET_DATA ? instruction->target : 0;
        if (is_indirect_jump(instruction))
            address = absolute_table(image, instruction);
        targets.count = 0;
        if (address)
            read_table(image, code, &none, address, &targets);
        if (targets.count)
            VEC_PUSH(tables, (struct jump_table){.address = address, .user = instruction});
    }
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void add_jumps(const struct instruction *jump, u64_vec *targets, jump_vec *jumps)
{
    VEC_SORT(targets, compare_addresses);
    for (size_t i = 0; i < targets->count; i++)
        if (!i || targets->items[i] != targets->items[i - 1])
            VEC_PUSH(jumps, (struct keyed){jump->address, targets->items[i]});
}

void jump_tables_read(struct probe_image *image, const struct function_code *code, jump_vec *jumps)
{
    bool any = false;
    VEC_FOREACH (instruction, &code->instructions) {
        any |= is_indirect_jump(instruction);
    }
    if (!any || image->arch != ARCH_X86_64)
        return;
    AUTO_VEC jump_table_vec tables = {0};
    find_tables(image, code, &tables);
    VEC_FOREACH (instruction, &code->instructions) {
        struct jump_table *table =
            is_indirect_jump(instruction) ? table_before(&tables, instruction) : NULL;
        if (table)
            table->claimed = true;
    }
    /* A loop keeps its table's address in a register. */
    AUTO_VEC u64_vec hoisted = {0};
    VEC_FOREACH (table, &tables) {
        if (!table->claimed)
            read_table(image, code, &tables, table->address, &hoisted);
    }
    VEC_FOREACH (instruction, &code->instructions) {
        if (!is_indirect_jump(instruction))
            continue;
        const struct jump_table *table = table_before(&tables, instruction);
        AUTO_VEC u64_vec own = {0};
        if (table)
            read_table(image, code, &tables, table->address, &own);
        add_jumps(instruction, table ? &own : &hoisted, jumps);
    }
}

static void relocate_section(const struct elf_file *file, const struct elf_section *relocations,
                             struct function_code *code)
{
    struct elf_symbols symbols = elf_symbols_of(file, SHT_SYMTAB);
    struct cursor entries = elf_file_contents(file, relocations);
    struct elf_relocation relocation;
    while (elf_relocation_next(file, relocations, &entries, &relocation)) {
        uint64_t place = file->sections.items[relocations->info].address + relocation.offset;
        struct instruction *jump = (struct instruction *)function_code_at(code, place);
        if (!jump || jump->target_kind != TARGET_CODE)
            continue;
        struct elf_symbol symbol = elf_symbols_get(&symbols, relocation.symbol);
        uint64_t base = file->arch == ARCH_X86_64 ? jump->address + jump->length : place;
        jump->target = symbol.section == SHN_UNDEF
                           ? UINT64_MAX
                           : symbol.address + (uint64_t)relocation.addend + base - place;
    }
}

void jumps_relocate(struct probe_image *image, struct function_code *code)
{
    const struct elf_file *file = image->elf;
    if (!file || file->type != ET_REL || !code->instructions.count)
        return;
    const struct elf_section *first = elf_file_section_at(file, code->instructions.items->address);
    const struct elf_section *last =
        elf_file_section_at(file, VEC_LAST(&code->instructions).address);
    VEC_FOREACH (section, &file->sections) {
        const struct elf_section *target =
            section->info < file->sections.count ? &file->sections.items[section->info] : NULL;
        if (section->type == SHT_RELA && target && (target == first || target == last))
            relocate_section(file, section, code);
    }
}

static void add_dead_returns(Dwarf_Die *scope, struct map *addresses, int depth)
{
    DIE_FOREACH_CHILD(child, scope)
    {
        int tag = dwarf_tag(&child);
        bool standard = tag == DW_TAG_call_site;
        Dwarf_Die callee;
        Dwarf_Attribute attribute;
        Dwarf_Addr after;
        if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
            depth < DIE_MAX_DEPTH)
            add_dead_returns(&child, addresses, depth + 1);
        else if ((standard || tag == DW_TAG_GNU_call_site) &&
                 die_reference(&child, standard ? DW_AT_call_origin : DW_AT_abstract_origin,
                               &callee) &&
                 dwarf_hasattr_integrate(&callee, DW_AT_noreturn) &&
                 !dwarf_formaddr(
                     dwarf_attr(&child, standard ? DW_AT_call_return_pc : DW_AT_low_pc, &attribute),
                     &after))
            *map_at(addresses, after) = 1;
    }
}

void noreturn_calls_find(Dwarf_Die *function, struct map *addresses)
{
    add_dead_returns(function, addresses, 0);
}

static bool import_never_returns(const char *name)
{
    static const char *const names[] = {"abort",
                                        "exit",
                                        "_exit",
                                        "_Exit",
                                        "longjmp",
                                        "_longjmp",
                                        "siglongjmp",
                                        "__longjmp_chk",
                                        "pthread_exit",
                                        "__assert_fail",
                                        "__stack_chk_fail",
                                        "__cxa_throw",
                                        "__cxa_rethrow",
                                        "_Unwind_Resume"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equals(name, names[i]))
            return true;
    return false;
}

bool callee_never_returns(struct probe_image *image, uint64_t address)
{
    /* A module's jumps are not linked yet, and Go's scheduler resumes after such calls. */
    if (image->kind != IMAGE_USER || image->elf->type == ET_REL || image_is_go(image))
        return false;
    const struct elf_section *section = elf_file_section_at(image->elf, address);
    struct plt_stub stub;
    if (section && plt_find(image->elf, section, address, &stub))
        return stub.target && import_never_returns(stub.target);
    const struct symbol_entry *symbol = image_function_at(image, address);
    if (!symbol || symbol->address != address)
        return false;
    struct instruction last = {0};
    for (uint64_t at = address; at - address < symbol->size; at += last.length) {
        last = image_decode(image, at, NULL);
        bool jumps = last.kind == INSTRUCTION_JUMP || last.kind == INSTRUCTION_BRANCH;
        if (last.kind == INSTRUCTION_RETURN || last.kind == INSTRUCTION_INVALID ||
            (jumps && (last.target_kind != TARGET_CODE || last.target - address >= symbol->size)))
            return false;
    }
    return last.kind == INSTRUCTION_CALL || !instruction_falls_through(&last);
}

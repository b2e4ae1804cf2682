#include "probe/sites/ifunc.h"

#include "binary/elf/elf_symbols.h"
#include "probe/sites/function_code.h"

static bool starts_function(struct probe_image *image, uint64_t address)
{
    if (!image_is_code(image, address))
        return false;
    const struct symbol_entry *symbol = image_function_at(image, address);
    if (symbol)
        return symbol->address == address && symbol->kind == SYMBOL_CODE;
    AUTO_FREE Dwarf_Frame *row = image_unwind_row(image, address);
    Dwarf_Addr start;
    return row && dwarf_frame_info(row, &start, NULL, NULL) >= 0 && start == address;
}

/* What the dynamic linker will store in a slot, or 0. */
static uint64_t slot_value(struct probe_image *image, uint64_t slot)
{
    const struct elf_section *home = elf_file_section_at(image->elf, slot);
    struct elf_relocation entry;
    if (!home || strcmp(home->name, ".got") != 0 || !elf_relocation_at(image->elf, slot, &entry))
        return 0;
    struct elf_symbols symbols = elf_symbols_of(image->elf, SHT_DYNSYM);
    return elf_symbols_get(&symbols, entry.symbol).address + (uint64_t)entry.addend;
}

static uint64_t x86_address_taken(struct probe_image *image, const struct instruction *instruction)
{
    enum {
        MOVE_IMMEDIATE = 0xb8
    };
    if (instruction->target_kind == TARGET_DATA)
        return instruction->target;
    struct cursor bytes = image_bytes(image, instruction->address);
    bool moves = instruction->length == 5 && (cursor_u8(&bytes) & 0xf8) == MOVE_IMMEDIATE;
    return moves && image->elf->type == ET_EXEC ? cursor_u32(&bytes) : 0;
}

/* An address is built in two steps: adrp gives its page, and an add or a load the rest. */
static uint64_t arm64_address_taken(struct probe_image *image,
                                    const struct instruction *instruction, uint64_t pages[32])
{
    struct cursor bytes = image_bytes(image, instruction->address);
    uint32_t word = cursor_u32(&bytes);
    uint64_t page = pages[word >> 5 & 31], immediate = word >> 10 & 0xfff;
    if ((word & 0x9f000000) == 0x90000000)
        pages[word & 31] = instruction->target;
    else if ((word & 0xffc00000) == 0x91000000 && page)
        return page + immediate;
    else if ((word & 0xffc00000) == 0xf9400000 && page)
        return page + immediate * 8;
    else if (instruction->target_kind == TARGET_DATA)
        return instruction->target;
    return 0;
}

static void collect(struct probe_image *image, const struct symbol_entry *function, int depth,
                    u64_vec *addresses)
{
    AUTO(function_code_deinit) struct function_code code;
    function_code_init(&code, image,
                       &(struct probe_site){.symbol = function, .frame_entry = function->address});
    size_t before = addresses->count;
    uint64_t pages[32] = {0};
    VEC_FOREACH (instruction, &code.instructions) {
        if (instruction->kind != INSTRUCTION_OTHER)
            continue;
        uint64_t address = image->arch == ARCH_X86_64
                               ? x86_address_taken(image, instruction)
                               : arm64_address_taken(image, instruction, pages);
        if (address && !image_is_code(image, address))
            address = slot_value(image, address);
        if (address && starts_function(image, address))
            VEC_PUSH(addresses, address);
    }
    /* The choice may be made in a helper. */
    VEC_FOREACH (instruction, &code.instructions) {
        if (!depth || addresses->count > before || instruction->target_kind != TARGET_CODE ||
            function_code_at(&code, instruction->target))
            continue;
        const struct symbol_entry *helper = image_function_at(image, instruction->target);
        if (helper)
            collect(image, helper, depth - 1, addresses);
    }
}

void ifunc_implementations(struct probe_image *image, const struct symbol_entry *resolver,
                           u64_vec *addresses)
{
    collect(image, resolver, 1, addresses);
}

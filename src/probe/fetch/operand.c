#include "probe/fetch/location.h"

#include "arch/registers.h"
#include "base/text.h"
#include "binary/elf/elf_symbols.h"
#include "probe/sites/exits.h"
#include "probe/sites/go_prologue.h"

#include <dwarf.h>
#include <inttypes.h>

const char *register_fetch(enum arch arch, uint64_t number)
{
    static const char *const x86_64[] = {"%ax",  "%dx",  "%cx",  "%bx", "%si",  "%di",
                                         "%bp",  "%sp",  "%r8",  "%r9", "%r10", "%r11",
                                         "%r12", "%r13", "%r14", "%r15"};
    static const char *const arm64[] = {
        "%x0",  "%x1",  "%x2",  "%x3",  "%x4",  "%x5",  "%x6",  "%x7",  "%x8",  "%x9",  "%x10",
        "%x11", "%x12", "%x13", "%x14", "%x15", "%x16", "%x17", "%x18", "%x19", "%x20", "%x21",
        "%x22", "%x23", "%x24", "%x25", "%x26", "%x27", "%x28", "%x29", "%lr",  "%sp"};
    if (arch == ARCH_X86_64)
        return number < COUNT_OF(x86_64) ? x86_64[number] : NULL;
    return number < COUNT_OF(arm64) ? arm64[number] : NULL;
}

struct frame_address frame_address_on_entry(enum arch arch)
{
    return (struct frame_address){register_roles(arch)->sp, arch == ARCH_X86_64 ? 8 : 0};
}

bool frame_address_is_initial(enum arch arch, const struct frame_address *cfa)
{
    struct frame_address initial = frame_address_on_entry(arch);
    return cfa->register_number == initial.register_number && cfa->offset == initial.offset;
}

bool frame_address_at(struct probe_image *image, uint64_t address, struct frame_address *cfa)
{
    AUTO_FREE Dwarf_Frame *row = image_unwind_row(image, address);
    Dwarf_Op *operations;
    size_t count;
    /* Stripped Go has no unwind tables, and checks its stack before it makes a frame. */
    const struct symbol_entry *go =
        !row && image_is_go(image) ? image_function_at(image, address) : NULL;
    if (go &&
        address <= go_past_stack_check(image, &(struct probe_site){.frame_entry = go->address})) {
        *cfa = frame_address_on_entry(image->arch);
        return true;
    }
    if (!row || dwarf_frame_cfa(row, &operations, &count) || count != 1 ||
        operations->atom != DW_OP_bregx)
        return false;
    *cfa = (struct frame_address){operations->number, (int64_t)operations->number2};
    return true;
}

/* The kernel adds the number after "@+" to the probe's address less the probe's file offset. */
static const char *load_near_probe(struct probe_image *image, const struct probe_site *site,
                                   uint64_t address)
{
    uint64_t offset;
    if (!elf_file_address_to_offset(image->elf, site->address, &offset))
        return NULL;
    int64_t distance = (int64_t)(address - (site->address - offset));
    return distance < 0 ? arena_printf(&image->arena, "@+%" PRId64, distance)
                        : arena_printf(&image->arena, "@+0x%" PRIx64, (uint64_t)distance);
}

/* Such a kernel knows a module's variables by name only while it loads the module. */
static const char *load_by_section(struct probe_image *image, const struct elf_section *section,
                                   uint64_t address, const char **why_not)
{
    AUTO_FREE char *text =
        section ? file_read_trimmed("/sys/module/%s/sections/%s", image->module, section->name)
                : NULL;
    uint64_t start;
    *why_not = "out of reach: " HINT_KALLSYMS_ALL;
    if (!text || !parse_u64(text, &start) || (int64_t)start >= 0)
        return NULL;
    return arena_printf(&image->arena, "@0x%" PRIx64, start + address - section->address);
}

static const char *load_global(struct probe_image *image, const struct probe_site *site,
                               uint64_t address, const char **why_not)
{
    const struct symbol_entry *symbol = symbol_table_at(&image->symbols, address, false);
    *why_not = "at an address that has no name in the running kernel";
    if (image->kind == IMAGE_USER) {
        /* A program may hold its own copy of a library's variable, and the library then uses it. */
        uint64_t slot = symbol && symbol->global ? elf_got_slot(image->elf, symbol->name) : 0;
        const char *fetch = load_near_probe(image, site, slot ? slot : address);
        *why_not = "out of the probe's reach";
        return slot && fetch ? arena_printf(&image->arena, "+%" PRIu64 "(%s)",
                                            address - symbol->address, fetch)
                             : fetch;
    }
    const struct elf_section *section =
        image->elf ? elf_file_section_at(image->elf, address) : NULL;
    if (section && text_after(section->name, ".data..percpu")) {
        *why_not = "a per-CPU variable, which a probe cannot fetch";
        return NULL;
    }
    if (image->kind == IMAGE_MODULE && image->running && !image_kernel_lists_variables(image))
        return load_by_section(image, section, address, why_not);
    const char *name = image_kernel_address(image, symbol, address);
    return name ? arena_printf(&image->arena, "@%s", name) : NULL;
}

const char *operand_load(struct probe_image *image, const struct probe_site *site,
                         struct fetch_operand address, bool user_memory, const char **why_not)
{
    if (address.in_image)
        return load_global(image, site, address.offset, why_not);
    if (address.is_symbol)
        return arena_printf(&image->arena, "@%s%+" PRId64, address.fetch, (int64_t)address.offset);
    if (!address.fetch)
        return arena_printf(&image->arena, "@0x%" PRIx64, address.offset);
    bool negative = (int64_t)address.offset < 0;
    return arena_printf(&image->arena, "%c%s%" PRIu64 "(%s)", negative ? '-' : '+',
                        user_memory && image->kind != IMAGE_USER ? "u" : "",
                        negative ? -address.offset : address.offset, address.fetch);
}

#include "binary/data_names.h"

#include "base/sort.h"
#include "base/text.h"
#include "binary/elf/elf_symbols.h"
#include "binary/internal.h"
#include "binary/kernel/kallsyms.h"

struct data_symbol {
    uint64_t address, size;
    const char *name; /* NULL for a slot that holds `addend`, an address in this file */
    int64_t addend;
    bool is_slot;  /* of the GOT, which goes by the name of its target */
    bool from_end; /* x86 counts from the end of the instruction, not from the field */
};
typedef VEC(struct data_symbol) entry_vec;

struct data_names {
    entry_vec data, fixups; /* by address */
    struct once listing_read;
    entry_vec listed;   /* the variables in kallsyms, by address */
    struct map by_name; /* of a module: to a position in `data` plus 1, or to AMBIGUOUS */
};

#define AMBIGUOUS UINT64_MAX

static int compare_entries(const void *a, const void *b)
{
    return COMPARE(((const struct data_symbol *)a)->address,
                   ((const struct data_symbol *)b)->address);
}

static void add_variables(struct data_names *names, struct elf_symbols symbols)
{
    for (size_t i = 0; i < symbols.count; i++) {
        struct elf_symbol symbol = elf_symbols_get(&symbols, i);
        if (symbol.type == STT_OBJECT && symbol.section != SHN_UNDEF && symbol.size)
            VEC_PUSH(&names->data, (struct data_symbol){.address = symbol.address,
                                                        .size = symbol.size,
                                                        .name = symbol.name});
    }
}

static void add_relocations(struct data_names *names, const struct elf_file *file,
                            const struct elf_section *section)
{
    bool relocatable = file->type == ET_REL;
    const struct elf_section *code =
        section->info < file->sections.count ? &file->sections.items[section->info] : NULL;
    const struct elf_section *got = elf_file_section(file, ".got");
    if (relocatable && (!code || !(code->flags & SHF_EXECINSTR)))
        return;
    struct elf_symbols symbols = elf_symbols_of(file, relocatable ? SHT_SYMTAB : SHT_DYNSYM);
    struct cursor entries = elf_file_contents(file, section);
    for (struct elf_relocation relocation;
         elf_relocation_next(file, section, &entries, &relocation);) {
        struct elf_symbol symbol = elf_symbols_get(&symbols, relocation.symbol);
        struct data_symbol entry = {.address = relocation.offset,
                                    .size = 8,
                                    .name = *symbol.name ? symbol.name : NULL,
                                    .addend = relocation.addend};
        if (relocatable) {
            entry.address += code->address;
            entry.addend += entry.name ? 0 : (int64_t)symbol.address;
            entry.from_end = file->machine == EM_X86_64 && (relocation.type == R_X86_64_PC32 ||
                                                            relocation.type == R_X86_64_PLT32);
            VEC_PUSH(&names->fixups, entry);
        } else if (relocation.type == R_X86_64_JUMP_SLOT ||
                   (got && relocation.offset - got->address < got->size)) {
            entry.is_slot = true;
            VEC_PUSH(&names->data, entry);
        }
    }
}

static struct data_names *create(struct binary *binary)
{
    struct data_names *names = NEW(struct data_names);
    const struct elf_file *file = binary_elf(binary);
    if (!file)
        return names;
    struct elf_symbols symbols = elf_symbols_of(file, SHT_SYMTAB);
    if (!symbols.count && binary_debug_elf(binary))
        symbols = elf_symbols_of(binary_debug_elf(binary), SHT_SYMTAB);
    add_variables(names, symbols.count ? symbols : elf_symbols_of(file, SHT_DYNSYM));
    VEC_FOREACH (section, &file->sections)
        if (section->type == SHT_RELA &&
            (!binary_traits(binary)->in_kernel || file->type == ET_REL))
            add_relocations(names, file, section);
    VEC_SORT(&names->data, compare_entries);
    VEC_SORT(&names->fixups, compare_entries);
    for (size_t i = 0; binary->ops == &module_ops && i < names->data.count; i++) {
        uint64_t *position = map_at(&names->by_name, hash_text(names->data.items[i].name));
        *position = *position ? AMBIGUOUS : i + 1;
    }
    return names;
}

static struct data_names *names_of(struct binary *binary)
{
    ONCE (&binary->data_names_read)
        binary->data_names = create(binary);
    return binary->data_names;
}

void data_names_destroy(struct data_names *names)
{
    if (!names)
        return;
    VEC_FREE(&names->data);
    VEC_FREE(&names->fixups);
    VEC_FREE(&names->listed);
    map_deinit(&names->by_name);
    free(names);
}

static const struct data_symbol *last_at_most(const entry_vec *entries, uint64_t address)
{
    size_t count = count_at_most(entries->items, entries->count, sizeof *entries->items, address);
    return count ? &entries->items[count - 1] : NULL;
}

static struct data_name variable_at(const entry_vec *entries, uint64_t address)
{
    const struct data_symbol *entry = last_at_most(entries, address);
    if (!entry || address - entry->address >= entry->size)
        return (struct data_name){0};
    return (struct data_name){.raw_name = entry->name, .offset = address - entry->address};
}

static struct data_name anything_at(struct binary *binary, const struct data_names *names,
                                    uint64_t address)
{
    const struct elf_file *file = binary_elf(binary);
    const struct elf_section *section = file ? elf_file_section_at(file, address) : NULL;
    uint64_t offset = address + binary->shift;
    bool is_code =
        section && section->flags & SHF_EXECINSTR &&
        (binary_traits(binary)->in_kernel || elf_file_address_to_offset(file, address, &offset));
    const struct symbol *symbol = is_code ? binary_symbol(binary, offset) : NULL;
    return symbol ? (struct data_name){.raw_name = symbol->raw_name,
                                       .offset = offset - symbol->start,
                                       .function = symbol}
                  : variable_at(&names->data, address);
}

struct data_name data_name_at(struct binary *binary, uint64_t address)
{
    const struct data_names *names = names_of(binary);
    const struct data_symbol *entry = last_at_most(&names->data, address);
    bool is_slot = entry && entry->address == address && !entry->name;
    return anything_at(binary, names, is_slot ? (uint64_t)entry->addend : address);
}

static void add_listed(struct data_names *names, struct binary *kernel)
{
    if (!kernel_read_kallsyms(kernel))
        return;
    struct kallsyms_walk walk = {0};
    for (struct symbol found; kallsyms_next_variable(kernel->kernel.kallsyms, &walk, &found);)
        VEC_PUSH(&names->listed, (struct data_symbol){.address = found.start,
                                                      .size = found.end - found.start,
                                                      .name = found.raw_name});
}

/* A vmlinux is better than a kallsyms, since it has sizes, unless the user chose the kallsyms. */
static bool is_named_by_kallsyms(const struct binary *binary, const struct data_names *names)
{
    const struct catalog_options *options = &binary->catalog->options;
    return binary->ops == &kernel_ops &&
           (!names->data.count || (options->kallsyms && !options->vmlinux));
}

static bool find_in_module(struct binary *kernel, uint64_t address, struct symbol *variable,
                           const char **module)
{
    return kernel && kernel_read_kallsyms(kernel) && !kernel->kernel.shift &&
           kallsyms_find_module_variable(kernel->kernel.kallsyms, address, variable, module);
}

const char *data_module_at(struct binary *kernel, uint64_t address)
{
    const char *module;
    return find_in_module(kernel, address, &(struct symbol){0}, &module) ? module : NULL;
}

bool data_address_in_module(struct binary *module, const char *name, uint64_t address,
                            uint64_t *file_address)
{
    struct binary *kernel = module->origin->kernel;
    struct symbol listed;
    if (!text_equals_nullable(module->kernel.module, name) || !kernel_read_kallsyms(module) ||
        module->kernel.shift || !find_in_module(kernel, address, &listed, &name) ||
        module->kernel.kallsyms != kernel->kernel.kallsyms)
        return false;
    const struct data_names *names = names_of(module);
    *file_address = address;
    if (!names->data.count)
        return address < listed.end;
    uint64_t position = map_get(&names->by_name, hash_text(listed.raw_name));
    if (!position || position == AMBIGUOUS)
        return false;
    const struct data_symbol *variable = &names->data.items[position - 1];
    *file_address = variable->address + (address - listed.start);
    return address - listed.start < variable->size;
}

struct data_name data_name_held_at(struct binary *binary, uint64_t address)
{
    struct data_names *names = names_of(binary);
    struct symbol listed;
    const char *module;
    if (binary->ops == &module_ops && !names->data.count &&
        find_in_module(binary->origin->kernel, address, &listed, &module))
        return (struct data_name){.raw_name = listed.raw_name, .offset = address - listed.start};
    if (is_named_by_kallsyms(binary, names)) {
        ONCE (&names->listing_read)
            add_listed(names, binary);
        uint64_t recorded = binary_elf(binary) ? address + binary->shift : address;
        return variable_at(&names->listed, recorded - binary->kernel.shift);
    }
    const struct data_symbol *entry = last_at_most(&names->data, address);
    if (entry && entry->is_slot && address - entry->address < entry->size)
        return (struct data_name){0};
    return anything_at(binary, names, address);
}

struct data_name data_name_relocated(struct binary *binary, uint64_t address, unsigned length)
{
    const struct data_names *names = names_of(binary);
    const struct data_symbol *entry = last_at_most(&names->fixups, address + length - 1);
    if (!entry || entry->address < address)
        return (struct data_name){0};
    uint64_t offset =
        (uint64_t)entry->addend + (entry->from_end ? address + length - entry->address : 0);
    return entry->name ? (struct data_name){.raw_name = entry->name, .offset = offset}
                       : anything_at(binary, names, offset);
}

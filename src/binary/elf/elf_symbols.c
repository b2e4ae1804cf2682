#include "binary/elf/elf_symbols.h"

#include "base/text.h"

static size_t entry_size(const struct elf_file *file)
{
    return file->is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

struct elf_symbols elf_symbols_of(const struct elf_file *file, uint32_t type)
{
    struct elf_symbols symbols = {.file = file, .dynamic = type == SHT_DYNSYM};
    const struct elf_section *table = elf_file_section_of_type(file, type);
    if (!table || table->link >= file->sections.count ||
        file->sections.items[table->link].type != SHT_STRTAB)
        return symbols;
    symbols.entries = elf_file_contents(file, table);
    symbols.names = elf_file_contents(file, &file->sections.items[table->link]);
    /* With a zero at its end, every offset into the table is a string. */
    while (cursor_left(&symbols.names) && symbols.names.end[-1])
        symbols.names.end--;
    symbols.count = cursor_left(&symbols.entries) / entry_size(file);
    return symbols;
}

static const char *name_at(const struct elf_symbols *symbols, uint32_t offset)
{
    return offset < cursor_left(&symbols->names) ? (const char *)symbols->names.at + offset : "";
}

static Elf64_Sym read_entry(const struct elf_file *file, struct cursor in)
{
    Elf64_Sym entry = {.st_name = cursor_u32(&in)};
    if (!file->is_64) {
        entry.st_value = cursor_u32(&in);
        entry.st_size = cursor_u32(&in);
    }
    entry.st_info = cursor_u8(&in);
    entry.st_other = cursor_u8(&in);
    entry.st_shndx = cursor_u16(&in);
    if (file->is_64) {
        entry.st_value = cursor_u64(&in);
        entry.st_size = cursor_u64(&in);
    }
    return entry;
}

struct elf_symbol elf_symbols_get(const struct elf_symbols *symbols, size_t index)
{
    if (index >= symbols->count)
        return (struct elf_symbol){.name = ""};
    const struct elf_file *file = symbols->file;
    Elf64_Sym entry;
    if (LIKELY(file->is_64 && !file->swap))
        memcpy(&entry, symbols->entries.at + index * sizeof entry, sizeof entry);
    else
        entry = read_entry(
            file, cursor_slice(&symbols->entries, index * entry_size(file), entry_size(file)));
    struct elf_symbol symbol = {
        .name = name_at(symbols, entry.st_name),
        .address = entry.st_value,
        .size = entry.st_size,
        .section = entry.st_shndx,
        .type = ELF64_ST_TYPE(entry.st_info),
        .binding = ELF64_ST_BIND(entry.st_info),
        .visibility = ELF64_ST_VISIBILITY(entry.st_other),
    };
    if (file->has_made_sections && symbol.section != SHN_UNDEF && symbol.section < SHN_LORESERVE) {
        const struct elf_section *section = elf_file_section_at(file, symbol.address);
        symbol.section = section ? (uint16_t)(section - file->sections.items) : SHN_ABS;
    }
    if (file->type == ET_REL && symbol.section < file->sections.count)
        symbol.address += file->sections.items[symbol.section].address;
    if (file->machine == EM_ARM && symbol.type == STT_FUNC)
        symbol.address &= ~UINT64_C(1); /* marks Thumb code */
    return symbol;
}

const char *elf_symbols_version(const struct elf_symbols *symbols, size_t index, bool *is_default)
{
    const struct elf_file *file = symbols->file;
    if (!symbols->dynamic)
        return NULL;
    struct cursor numbers = elf_file_contents(file, elf_file_section_of_type(file, SHT_GNU_versym));
    cursor_array(&numbers, index, sizeof(Elf64_Versym));
    uint16_t number = cursor_u16(&numbers), hidden = 0x8000;
    *is_default = !(number & hidden);
    number &= hidden - 1;

    struct cursor next = elf_file_contents(file, elf_file_section_of_type(file, SHT_GNU_verdef));
    while (number > VER_NDX_GLOBAL && cursor_left(&next)) {
        struct cursor definition = next;
        cursor_u32(&definition); /* version, flags */
        uint16_t defined = cursor_u16(&definition);
        cursor_bytes(&definition, 6); /* count, hash */
        uint32_t to_name = cursor_u32(&definition), to_next = cursor_u32(&definition);
        if (defined == number)
            return cursor_bytes(&next, to_name) ? name_at(symbols, cursor_u32(&next)) : NULL;
        if (!to_next)
            break;
        cursor_bytes(&next, to_next);
    }
    return NULL;
}

bool elf_symbol_named(const struct elf_file *file, const char *name, struct elf_symbol *symbol)
{
    static const uint32_t tables[] = {SHT_SYMTAB, SHT_DYNSYM};
    for (size_t table = 0; table < COUNT_OF(tables); table++) {
        struct elf_symbols symbols = elf_symbols_of(file, tables[table]);
        for (size_t i = 0; i < symbols.count; i++) {
            *symbol = elf_symbols_get(&symbols, i);
            if (symbol->section != SHN_UNDEF && text_equals(symbol->name, name))
                return true;
        }
    }
    return false;
}

bool elf_relocation_next(const struct elf_file *file, const struct elf_section *section,
                         struct cursor *entries, struct elf_relocation *relocation)
{
    relocation->offset = elf_file_word(file, entries);
    uint64_t info = elf_file_word(file, entries);
    relocation->type = (uint32_t)(file->is_64 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info));
    relocation->symbol = (uint32_t)(file->is_64 ? ELF64_R_SYM(info) : ELF32_R_SYM(info));
    relocation->addend = 0;
    if (section && section->type == SHT_RELA)
        relocation->addend =
            file->is_64 ? (int64_t)cursor_u64(entries) : (int32_t)cursor_u32(entries);
    return !entries->overrun;
}

/* By `variable` if it is given, else by `slot`. */
static bool find_dynamic_relocation(const struct elf_file *file, uint64_t slot,
                                    const char *variable, struct elf_relocation *found)
{
    uint32_t of_variable = file->arch == ARCH_X86_64 ? R_X86_64_GLOB_DAT : R_AARCH64_GLOB_DAT;
    struct elf_symbols symbols = elf_symbols_of(file, SHT_DYNSYM);
    /* From the last, since .rela.plt follows the much larger .rela.dyn. */
    for (size_t i = file->sections.count; i--;) {
        const struct elf_section *section = &file->sections.items[i];
        if (section->type != SHT_RELA || !(section->flags & SHF_ALLOC))
            continue;
        struct cursor entries = elf_file_contents(file, section);
        while (elf_relocation_next(file, section, &entries, found))
            if (variable ? found->type == of_variable &&
                               text_equals(elf_symbols_get(&symbols, found->symbol).name, variable)
                         : found->offset == slot)
                return true;
    }
    return false;
}

bool elf_relocation_at(const struct elf_file *file, uint64_t slot,
                       struct elf_relocation *relocation)
{
    return find_dynamic_relocation(file, slot, NULL, relocation);
}

uint64_t elf_got_slot(const struct elf_file *file, const char *name)
{
    struct elf_relocation found;
    return find_dynamic_relocation(file, 0, name, &found) ? found.offset : 0;
}

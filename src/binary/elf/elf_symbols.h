/* The entries of an ELF file's symbol and relocation tables, as they are: unsorted, with every
 * alias. To name an address, see binary.h. */
#pragma once

#include "binary/elf/elf_file.h"

struct elf_symbol {
    const char *name; /* lasts as long as the file; "name@VERSION" occurs in .symtab */
    uint64_t address, size;
    uint16_t section; /* SHN_UNDEF if the file does not define it */
    uint8_t type, binding, visibility;
};

struct elf_symbols {
    const struct elf_file *file;
    size_t count;
    struct cursor entries, names;
    bool dynamic;
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. The count is 0 if the file has no such table. */
struct elf_symbols elf_symbols_of(const struct elf_file *file, uint32_t type);
/* An index past the end gives an undefined symbol named "". */
struct elf_symbol elf_symbols_get(const struct elf_symbols *symbols, size_t index);
/* The version that a .dynsym entry is defined with, or NULL. The default is the one after "@@". */
const char *elf_symbols_version(const struct elf_symbols *symbols, size_t index, bool *is_default);
/* The first definition of `name` in .symtab, else in .dynsym. It looks at every entry. */
MUST_USE bool elf_symbol_named(const struct elf_file *file, const char *name,
                               struct elf_symbol *symbol);

struct elf_relocation {
    uint64_t offset;
    int64_t addend; /* 0 in an SHT_REL section */
    uint32_t type, symbol;
};

/* Reads the next entry from the contents of an SHT_RELA or SHT_REL section; false at the end. */
MUST_USE bool elf_relocation_next(const struct elf_file *file, const struct elf_section *section,
                                  struct cursor *entries, struct elf_relocation *relocation);

/* The dynamic linker's relocation of the word at `slot`. */
MUST_USE bool elf_relocation_at(const struct elf_file *file, uint64_t slot,
                                struct elf_relocation *relocation);
/* The slot of the global offset table that points at the variable `name`, or 0. */
uint64_t elf_got_slot(const struct elf_file *file, const char *name);

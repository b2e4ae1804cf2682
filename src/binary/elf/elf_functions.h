/* Which function of an ELF file holds an address: a PLT stub, a symbol, an entry of Go's table, or
 * a nameless range from .eh_frame. One thread at a time. */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/elf/symbol.h"

struct elf_function_files {
    const struct elf_file *code;
    const struct elf_file *debug; /* another file with a .symtab, or NULL */
    const char *name;             /* that nameless functions are called after */
    bool is_vdso;
};

/* All that `files` points to must outlive the result. */
ALLOCATOR struct elf_functions *elf_functions_create(const struct elf_function_files *files);
void elf_functions_destroy(struct elf_functions *functions);

/* In the file's addresses. The name lasts as long as `functions`. */
MUST_USE bool elf_functions_find(struct elf_functions *functions, uint64_t address,
                                 struct symbol *function);

/* The function table that Go's runtime needs, and that stripping therefore leaves. Go 1.16 on. */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/elf/symbol.h"

struct go_table {
    const struct elf_file *file;
    uint64_t count; /* of functions; 0 if the file has no such table */
    uint64_t text;
    unsigned quantum, field_size;
    bool has_register_abi; /* certainly: 1.17 has it on x86-64, and the table of 1.16 */
    struct cursor names, units, files, values, functions;
};

struct go_table go_table_of(const struct elf_file *file);
/* `index` is below the count. */
struct symbol go_table_entry(const struct go_table *table, uint64_t index);
MUST_USE bool go_table_function(const struct go_table *table, uint64_t address,
                                struct symbol *function);
/* The bytes that the function at `address` has for its parameters and results on the stack. */
uint64_t go_table_argument_size(const struct go_table *table, uint64_t address);
/* The file and line of the innermost inlined call. */
MUST_USE bool go_table_line(const struct go_table *table, uint64_t address,
                            struct source_frame *frame);

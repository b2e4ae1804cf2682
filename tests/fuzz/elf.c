/* An ELF file: its functions, PLT stubs, Go table, lines and inlined calls. */
#include "binary/demangle/demangle.h"
#include "binary/dwarf/source_lines.h"
#include "binary/elf/elf_functions.h"
#include "binary/elf/go_table.h"
#include "fuzz.h"

enum {
    ADDRESSES_PER_SECTION = 24
};

static void describe(const struct elf_file *file, struct elf_functions *functions,
                     struct source_lines *lines, uint64_t address)
{
    struct symbol function;
    if (elf_functions_find(functions, address, &function))
        free(demangle(function.raw_name, DEMANGLE_SIGNATURE));
    struct source_frame frames[3];
    size_t count = source_lines_find(lines, address, frames, COUNT_OF(frames));
    BUG_UNLESS(count <= COUNT_OF(frames));
    for (size_t i = 0; i + 1 < count; i++)
        BUG_UNLESS(strlen(frames[i].raw_name));
    struct go_table go = go_table_of(file);
    if (go_table_line(&go, address, frames))
        BUG_UNLESS(frames->line && frames->file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_PTR(elf_file_close) struct elf_file *file = NULL;
    error_free(elf_file_from_memory(xmemdup(data, size), size, "input", &file));
    if (!file)
        return 0;
    struct elf_functions *functions =
        elf_functions_create(&(struct elf_function_files){file, NULL, "input", size % 2});
    struct source_lines *lines =
        source_lines_create(file, file, "/input", &(struct file_search){.symfs = "/nonexistent"});
    VEC_FOREACH (section, &file->sections)
        for (uint64_t i = 0; (section->flags & SHF_EXECINSTR) && i < ADDRESSES_PER_SECTION; i++)
            describe(file, functions, lines,
                     section->address + i * (section->size / ADDRESSES_PER_SECTION + 1));
    source_lines_destroy(lines);
    elf_functions_destroy(functions);
    return 0;
}

#include "runtime/python/build.h"

#include "arch/instruction.h"
#include "base/cursor.h"
#include "base/text.h"
#include "binary/elf/elf_symbols.h"
#include "runtime/python/layout.h"

#include <stdio.h>

enum {
    FIRST_CANDIDATE = 0xc /* from this level of release on, the layout stays as it is */
};

static bool find_export(const struct elf_file *file, const char *name, struct elf_symbol *symbol)
{
    struct elf_symbols symbols = elf_symbols_of(file, SHT_DYNSYM);
    if (!memmem(symbols.names.at, cursor_left(&symbols.names), name, strlen(name) + 1))
        return false;
    for (size_t i = 0; i < symbols.count; i++) {
        *symbol = elf_symbols_get(&symbols, i);
        if (symbol->section != SHN_UNDEF && text_equals(symbol->name, name))
            return true;
    }
    return false;
}

/* A program that embeds it need not export it. */
static bool find_symbol(const struct elf_file *file, const char *name, struct elf_symbol *symbol)
{
    return find_export(file, name, symbol) ||
           (elf_file_section(file, ".PyRuntime") && elf_symbol_named(file, name, symbol));
}

bool python_is_in_file(const struct elf_file *file)
{
    uint64_t code = 0;
    VEC_FOREACH (segment, &file->segments)
        code += segment->type == PT_LOAD && segment->flags & PF_X ? segment->file_size : 0;
    struct elf_symbol symbol;
    return code >= PYTHON_LEAST_CODE &&
           (elf_file_section(file, ".PyRuntime") ||
            (find_export(file, "Py_GetVersion", &symbol) && symbol.type == STT_FUNC &&
             find_export(file, "PyEval_EvalFrameEx", &symbol)));
}

static void name_version(struct python_build *build, uint32_t hex)
{
    static const char *const levels[16] = {[0xa] = "a", [0xb] = "b", [0xc] = "rc"};
    int length = snprintf(build->version, sizeof build->version, "%u.%u.%u", hex >> 24,
                          hex >> 16 & 0xff, hex >> 8 & 0xff);
    const char *level = levels[hex >> 4 & 0xf];
    if (level)
        snprintf(build->version + length, sizeof build->version - (size_t)length, "%s%u", level,
                 hex & 0xf);
}

/* Returns PY_VERSION_HEX, or 0 before 3.11. */
static uint32_t stated_version(const struct elf_file *file, struct cursor runtime)
{
    uint32_t hex = python_debug_offsets_version(runtime);
    struct elf_symbol symbol;
    if (hex || !find_symbol(file, "Py_Version", &symbol))
        return hex;
    struct cursor value = elf_file_bytes_at(file, symbol.address);
    return cursor_u32(&value);
}

/* Each of these functions came with that version, and the stable ABI keeps it. */
static unsigned unstated_minor(const struct elf_file *file, struct python_build *build)
{
    struct elf_symbol symbol;
    unsigned minor = 0;
    if (find_symbol(file, "PyIter_Send", &symbol))
        minor = 10;
    else if (find_symbol(file, "PyCMethod_New", &symbol))
        minor = 9;
    if (minor)
        snprintf(build->version, sizeof build->version, "3.%u", minor);
    else if (find_symbol(file, "Py_GetVersion", &symbol))
        snprintf(build->version, sizeof build->version, "3.8 or older");
    else
        snprintf(build->version, sizeof build->version, "without symbols, from before 3.13,");
    return minor;
}

/* The loop tests its thread's state for NULL, links its struct, and then branches again. */
static uint64_t end_of_prologue(const struct elf_file *file, uint64_t address)
{
    int branches = 0;
    for (struct cursor code = elf_file_bytes_at(file, address); cursor_left(&code);) {
        struct instruction next =
            instruction_decode(file->arch, code.at, cursor_left(&code), address);
        if (!instruction_falls_through(&next) || (next.kind == INSTRUCTION_BRANCH && branches++))
            break;
        cursor_bytes(&code, next.length);
        address += next.length;
    }
    return address;
}

struct python_build python_build_read(const struct elf_file *file)
{
    struct python_build build = {0};
    struct elf_symbol symbol;
    const struct elf_section *section = elf_file_section(file, ".PyRuntime");
    if (find_symbol(file, "_PyRuntime", &symbol))
        build.runtime = symbol.address;
    else if (section)
        build.runtime = section->address;
    struct cursor runtime = elf_file_bytes_at(file, build.runtime);
    uint32_t hex = stated_version(file, runtime);
    unsigned minor = 0;
    if (!hex)
        minor = unstated_minor(file, &build);
    else if (hex >> 24 == 3 && (hex >> 4 & 0xf) >= FIRST_CANDIDATE)
        minor = hex >> 16 & 0xff;
    if (hex)
        name_version(&build, hex);

    /* Before 3.13, this option puts two more words at the start of every object. */
    bool traces_references = minor < 13 && find_export(file, "_Py_ForgetReference", &symbol);
    if (traces_references || !file->is_64 || file->arch != ARCH_HOST) {
        size_t length = strlen(build.version);
        snprintf(build.version + length, sizeof build.version - length, " %s",
                 traces_references ? "with Py_TRACE_REFS" : "for another machine");
        return build;
    }
    build.is_known = build.runtime && python_layout_find(minor, runtime, &build.layout);
    if (build.is_known && find_symbol(file, "_PyEval_EvalFrameDefault", &symbol)) {
        build.loop_start = symbol.address;
        build.loop_end = symbol.address + symbol.size;
        build.prologue_end = end_of_prologue(file, symbol.address);
    }
    return build;
}

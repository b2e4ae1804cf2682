#include "base/sort.h"
#include "binary/demangle.h"
#include "binary/dwarf/source_lines.h"
#include "binary/dwarf/unwind_table.h"
#include "binary/elf/elf_functions.h"
#include "binary/elf/go_table.h"
#include "binary/internal.h"

uint32_t binary_id(const struct binary *binary)
{
    return binary->id;
}

enum binary_kind binary_kind(const struct binary *binary)
{
    return binary->key.kind;
}

const char *binary_path(const struct binary *binary)
{
    return binary->path;
}

const char *binary_name(const struct binary *binary)
{
    return binary->name;
}

const struct build_id *binary_build_id(const struct binary *binary)
{
    return &binary->key.build_id;
}

const struct binary_key *binary_key(const struct binary *binary)
{
    return &binary->key;
}

static bool is_kernel_code(const struct binary *binary)
{
    return binary->key.kind == BINARY_KERNEL || binary->key.kind == BINARY_MODULE;
}

bool binary_address(struct binary *binary, uint64_t offset, uint64_t *address)
{
    if (binary->key.kind == BINARY_JIT) {
        const struct jit_table *table;
        const struct jit_function *function = jit_find(binary, offset, &table);
        *address = function ? offset - function->offset + function->address : offset;
        return true;
    }
    const struct elf_file *file = binary_elf(binary);
    *address = offset - (file ? binary->shift : 0);
    return file && (is_kernel_code(binary) || elf_file_offset_to_address(file, offset, address));
}

/* Files that the user named go before the recording's own names. */
static bool prefers_recorded(const struct binary *binary)
{
    const struct catalog_options *options = &binary->catalog->options;
    return binary->recorded && binary->recorded->functions.count &&
           !(is_kernel_code(binary) && (options->kallsyms || options->vmlinux));
}

void binary_load_symbols(struct binary *binary)
{
    if (binary->key.kind == BINARY_JIT)
        jit_read(binary);
    else if (!prefers_recorded(binary) && !(is_kernel_code(binary) && kernel_read_kallsyms(binary)))
        binary_functions(binary);
}

static bool find_recorded(const struct binary *binary, uint64_t offset, struct symbol *function)
{
    enum {
        MOST_NESTED = 4
    };
    if (!binary->recorded)
        return false;
    const struct named_function *items = binary->recorded->functions.items;
    size_t count = count_at_most(items, binary->recorded->functions.count, sizeof *items, offset);
    for (size_t back = 1; back <= MIN(count, (size_t)MOST_NESTED); back++) {
        *function = items[count - back].symbol;
        if (offset < function->end)
            return true;
    }
    return false;
}

static bool find_in_files(struct binary *binary, uint64_t offset, struct symbol *function)
{
    if (is_kernel_code(binary) && kernel_read_kallsyms(binary))
        return kernel_find_in_kallsyms(binary, offset, function);
    struct elf_functions *functions = binary_functions(binary);
    uint64_t address;
    if (!functions || !binary_address(binary, offset, &address))
        return false;
    LOCK_SCOPE(&binary->lock);
    if (!elf_functions_find(functions, address, function))
        return false;
    function->start += offset - address;
    function->end += offset - address;
    return true;
}

/* `identity` tells it from the binary's other functions. */
static bool find_function(struct binary *binary, uint64_t offset, struct symbol *function,
                          uint64_t *identity)
{
    const struct binary_key *key = &binary->key;
    if (key->kind == BINARY_JIT) {
        const struct jit_table *table;
        const struct jit_function *code = jit_find(binary, offset, &table);
        if (code)
            *function = (struct symbol){
                .start = code->offset, .end = code->offset + code->size, .raw_name = code->name};
        *identity = (uintptr_t)code;
        return code;
    }
    bool found;
    if (key->kind == BINARY_OPAQUE) { /* a BPF program, if it has a place of its own */
        *function = (struct symbol){.start = key->start, .end = key->end, .raw_name = key->path};
        found = names_number_of(key);
    } else {
        found = (prefers_recorded(binary) && find_recorded(binary, offset, function) &&
                 !function->nameless) ||
                find_in_files(binary, offset, function) || find_recorded(binary, offset, function);
    }
    *identity = function->start;
    return found;
}

const struct symbol *binary_symbol(struct binary *binary, uint64_t offset)
{
    struct symbol function = {0};
    uint64_t identity;
    if (!find_function(binary, offset, &function, &identity))
        return NULL;
    LOCK_SCOPE(&binary->lock);
    const struct symbol *symbol = map_get_pointer(&binary->symbols, identity);
    if (!symbol) {
        symbol = arena_copy(&binary->arena, &function, sizeof function);
        map_set_pointer(&binary->symbols, identity, symbol);
    }
    return symbol;
}

char *binary_demangle(const struct binary *binary, const char *raw_name)
{
    const struct catalog_options *options = &binary->catalog->options;
    enum demangle_style style = options->verbose > 0 ? DEMANGLE_SIGNATURE : DEMANGLE_NAME;
    char *name = options->no_demangle ? NULL : demangle(raw_name, style);
    return name ? name : xstrdup(raw_name);
}

static struct source_lines *open_lines(struct binary *binary)
{
    ONCE (&binary->lines_opened) {
        struct file_search search = binary_file_search(binary);
        if (binary_debug_elf(binary))
            binary->lines =
                source_lines_create(binary->debug, binary_dwz_elf(binary), binary->path, &search);
    }
    return binary->lines;
}

size_t binary_source_frames(struct binary *binary, uint64_t offset, struct source_frame *frames,
                            size_t capacity)
{
    if (!capacity)
        return 0;
    if (binary->key.kind == BINARY_JIT) {
        const struct jit_table *table;
        const struct jit_function *function = jit_find(binary, offset, &table);
        return function && jit_table_line(table, function, offset, frames);
    }
    uint64_t address;
    if (!binary_address(binary, offset, &address))
        return 0;
    struct source_lines *lines = open_lines(binary);
    if (lines)
        return source_lines_find(lines, address, frames, capacity);
    struct go_table go = go_table_of(binary->elf);
    return go_table_line(&go, address, frames);
}

struct cursor binary_code(struct binary *binary, uint64_t offset, size_t size)
{
    struct cursor code = cursor_over(NULL, 0, binary->path, 0);
    uint64_t address;
    if (binary->key.kind == BINARY_JIT) {
        const struct jit_table *table;
        const struct jit_function *function = jit_find(binary, offset, &table);
        if (function && function->code) {
            code = cursor_over(function->code, function->size, binary->jit.dump_path, 0);
            cursor_bytes(&code, offset - function->offset);
        }
    } else if (binary_address(binary, offset, &address)) {
        code = elf_file_bytes_at(binary->elf, address);
    }
    if (!cursor_left(&code) && (is_kernel_code(binary) || binary->key.kind == BINARY_OPAQUE))
        code = kernel_code_in_core(binary, offset, size);
    return cursor_take(&code, MIN(size, cursor_left(&code)));
}

struct unwind_table *binary_unwind_table(struct binary *binary)
{
    ONCE (&binary->unwind_made)
        binary->unwind_table = unwind_table_create(binary);
    return binary->unwind_table;
}

void binary_record_names(struct binary *binary, struct names_section *section)
{
    LOCK_SCOPE(&binary->lock);
    if (!binary->symbols.count || binary->key.kind == BINARY_OPAQUE)
        return;
    bool is_jit = binary->key.kind == BINARY_JIT;
    AUTO_VEC VEC(struct keyed) sorted = {0};
    MAP_FOREACH (slot, &binary->symbols) {
        const struct jit_function *code = (const void *)(uintptr_t)slot->key;
        VEC_PUSH(&sorted, is_jit ? (struct keyed){code->order, slot->key}
                                 : (struct keyed){slot->key, slot->value});
    }
    sort_keyed(sorted.items, sorted.count);

    struct named_binary *named = names_section_add(section, &binary->key);
    VEC_FOREACH (item, &sorted) {
        const void *pointer = (const void *)(uintptr_t)item->value;
        const struct jit_function *code = pointer;
        struct named_function function = {0};
        if (is_jit) {
            function.symbol = (struct symbol){
                .start = code->address, .end = code->address + code->size, .raw_name = code->name};
            function.time = code->time ? code->time - binary->jit.clock_shift : 0;
        } else {
            function.symbol = *(const struct symbol *)pointer;
        }
        function.symbol.raw_name = arena_strdup(&section->arena, function.symbol.raw_name);
        VEC_PUSH(&named->functions, function);
    }
}

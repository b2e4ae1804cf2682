#include "binary/symbol_table.h"

#include "base/sort.h"
#include "base/text.h"
#include "binary/elf/elf_symbols.h"
#include "binary/elf/go_table.h"
#include "binary/kernel/running_kernel.h"

/* An index of a kernel's symbols costs as much as this many passes over them. */
enum {
    LOOKUPS_WITHOUT_INDEX = 24,
    NAME_LOOKUPS_WITHOUT_INDEX = 8
};

enum {
    WINDOW_REACH = 32 << 10
};

/* Padding before kernel functions, and arm64's marks between code and data. */
static bool is_filler(const char *name)
{
    return !*name || *name == '$' || (*name == '_' && text_after(name, "__pfx_"));
}

static bool classify(const struct elf_file *file, const struct elf_symbol *symbol,
                     enum symbol_kind *kind)
{
    if (symbol->section == SHN_UNDEF || symbol->section >= file->sections.count ||
        symbol->type == STT_SECTION || symbol->type == STT_FILE)
        return false;
    const struct elf_section *section = &file->sections.items[symbol->section];
    bool in_code = section->flags & SHF_EXECINSTR;
    if (in_code && symbol->type != STT_OBJECT)
        *kind = symbol->type == STT_GNU_IFUNC ? SYMBOL_IFUNC : SYMBOL_CODE;
    else if (symbol->type == STT_TLS || text_after(section->name, ".data..percpu"))
        *kind = SYMBOL_PER_THREAD;
    else
        *kind = SYMBOL_DATA;
    /* A label at the end of a section, such as _etext, marks nothing. */
    return (section->flags & SHF_ALLOC) && !is_filler(symbol->name) &&
           (symbol->type == STT_TLS || symbol->address - section->address < section->size);
}

static void add_symbols(struct symbol_table *table, struct elf_symbols symbols, bool versioned)
{
    VEC_RESERVE(table, table->count + symbols.count);
    for (size_t i = 0; i < symbols.count; i++) {
        struct elf_symbol entry = elf_symbols_get(&symbols, i);
        struct symbol_entry symbol = {.address = entry.address,
                                      .size = entry.size,
                                      .name = entry.name,
                                      .global = entry.binding != STB_LOCAL};
        if (!classify(symbols.file, &entry, &symbol.kind))
            continue;
        const char *mark = versioned ? strchr(entry.name, '@') : NULL;
        if (mark) {
            symbol.name = arena_copy(&table->arena, entry.name, (size_t)(mark - entry.name));
            symbol.old_version = mark[1] != '@';
            symbol.version = mark + 1 + !symbol.old_version;
        } else if (symbols.dynamic) {
            bool is_default = true;
            symbol.version = elf_symbols_version(&symbols, i, &is_default);
            symbol.old_version = symbol.version && !is_default;
        }
        VEC_PUSH(table, symbol);
    }
}

static void add_go_functions(struct symbol_table *table, const struct elf_file *file)
{
    struct go_table go = go_table_of(file);
    for (uint64_t i = 0; i < go.count; i++) {
        struct symbol function = go_table_entry(&go, i);
        if (*function.raw_name && function.start < function.end)
            VEC_PUSH(table, (struct symbol_entry){.address = function.start,
                                                  .size = function.end - function.start,
                                                  .name = function.raw_name,
                                                  .kind = SYMBOL_CODE,
                                                  .global = true});
    }
}

void symbol_table_read(struct symbol_table *table, struct binary *binary)
{
    const struct elf_file *code = binary_elf(binary), *other = binary_symbol_elf(binary);
    bool in_kernel = table->is_complete = binary_traits(binary)->in_kernel;
    add_symbols(table, elf_symbols_of(other ? other : code, SHT_SYMTAB), !in_kernel);
    if (!table->count)
        add_go_functions(table, code);
    add_symbols(table, elf_symbols_of(code, SHT_DYNSYM), !in_kernel);
}

void symbol_table_deinit(struct symbol_table *table)
{
    free(table->kallsyms);
    free(table->by_address);
    VEC_FREE(&table->window.positions);
    free(table->by_name);
    free(table->next_by_name);
    arena_deinit(&table->arena);
    VEC_FREE(table); /* last, as it zeroes the whole table */
}

static void index_by_address(struct symbol_table *table)
{
    table->by_address = NEW_ARRAY(struct keyed, table->count + 1);
    for (size_t i = 0; i < table->count; i++) {
        table->by_address[i] = (struct keyed){table->items[i].address, i};
        if (symbol_is_code(&table->items[i]))
            table->longest_function = MAX(table->longest_function, table->items[i].size);
    }
    sort_keyed(table->by_address, table->count);
}

static void size_by_neighbours(struct symbol_table *table)
{
    index_by_address(table);
    const struct keyed *order = table->by_address;
    for (size_t i = 0, next = 0, count = table->count; i < count; i++) {
        while (next < count && order[next].key <= order[i].key)
            next++;
        if (next < count)
            table->items[order[i].value].size = order[next].key - order[i].key;
    }
}

static void mark_per_cpu(struct symbol_table *table)
{
    const struct symbol_entry *first = symbol_table_named(table, "__per_cpu_start"),
                              *last = symbol_table_named(table, "__per_cpu_end");
    /* kallsyms is in order. On x86-64 these come first, at offsets from 0, before any code. */
    bool are_first = table->count && !symbol_is_code(table->items);
    VEC_FOREACH (symbol, table) {
        are_first &= !symbol_is_code(symbol);
        if (first && last && symbol < last &&
            (are_first || symbol >= first || symbol->address == first->address))
            symbol->kind = SYMBOL_PER_THREAD;
    }
}

struct error *symbol_table_read_kallsyms(struct symbol_table *table, const char *module)
{
    bool all = module && text_equals(module, "*");
    table->is_complete = true;
    TRY(file_read("/proc/kallsyms", &table->kallsyms, NULL));
    struct kallsyms_entry entry;
    for (char *text = table->kallsyms; kallsyms_next(&text, &entry);) {
        bool ours = entry.module ? module && text_equals(entry.module, module) : !module;
        if (!(all || ours) || is_filler(entry.name))
            continue;
        /* Where addresses are hidden, a made-up one still tells the symbols apart. */
        uint64_t address = entry.address ? entry.address : (uint64_t)(table->count + 1) << 32;
        VEC_PUSH(table, (struct symbol_entry){
                            .address = address,
                            .name = entry.name,
                            .kind = kallsyms_type_is_code(entry.type) ? SYMBOL_CODE : SYMBOL_DATA,
                            .global = entry.type < 'a'});
    }
    size_by_neighbours(table);
    mark_per_cpu(table);
    return NULL;
}

/* Of aliases, the name that people know: exported, current, and with the fewest underscores. */
static bool is_better_alias(const struct symbol_entry *a, const struct symbol_entry *b)
{
    if (!a->size != !b->size)
        return a->size;
    if (a->global != b->global)
        return a->global;
    if (a->old_version != b->old_version)
        return b->old_version;
    return strspn(a->name, "_") < strspn(b->name, "_");
}

static void prefer(const struct symbol_entry **best, const struct symbol_entry *symbol)
{
    if (!*best || symbol->address > (*best)->address ||
        (symbol->address == (*best)->address &&
         (is_better_alias(symbol, *best) || (!is_better_alias(*best, symbol) && symbol < *best))))
        *best = symbol;
}

struct candidates {
    const struct symbol_entry *sized, *nearest;
};

static bool is_candidate(const struct symbol_entry *symbol, uint64_t address, bool code)
{
    return symbol->address <= address &&
           (code ? symbol_is_code(symbol) : symbol->kind == SYMBOL_DATA);
}

static void consider(struct candidates *best, const struct symbol_entry *symbol, uint64_t address)
{
    prefer(&best->nearest, symbol);
    if (address - symbol->address < symbol->size)
        prefer(&best->sized, symbol);
}

/* Lookups come in runs, such as the functions of one source file, which so share one pass. */
static void move_window(struct symbol_table *table, uint64_t address)
{
    uint64_t start = address - MIN(address, WINDOW_REACH);
    uint64_t end = address + MIN(UINT64_MAX - address, WINDOW_REACH);
    struct symbol_window *window = &table->window;
    window->start = start;
    window->end = end;
    window->positions.count = 0;
    VEC_FOREACH (symbol, table)
        if (UNLIKELY(symbol->address - start < end - start) ||
            UNLIKELY(start - symbol->address < symbol->size))
            VEC_PUSH(&window->positions, (uint32_t)(symbol - table->items));
}

/* False if the answer may lie outside the window. */
static bool find_in_window(struct symbol_table *table, uint64_t address, bool code,
                           struct candidates *best)
{
    const struct symbol_window *window = &table->window;
    if (address - window->start >= window->end - window->start) {
        if (++table->address_lookups > LOOKUPS_WITHOUT_INDEX)
            return false;
        move_window(table, address);
    }
    VEC_FOREACH (position, &window->positions)
        if (is_candidate(&table->items[*position], address, code))
            consider(best, &table->items[*position], address);
    return address < window->end &&
           (best->sized || (best->nearest && best->nearest->address >= window->start));
}

static struct candidates find_in_index(struct symbol_table *table, uint64_t address, bool code)
{
    if (!table->by_address)
        index_by_address(table);
    const struct keyed *order = table->by_address;
    struct candidates best = {0};
    for (size_t i = count_at_most(order, table->count, sizeof *order, address); i--;) {
        const struct symbol_entry *symbol = &table->items[order[i].value];
        if (!is_candidate(symbol, address, code))
            continue;
        if (best.nearest && symbol->address < best.nearest->address &&
            (best.sized || (code && address - symbol->address >= table->longest_function)))
            break;
        consider(&best, symbol, address);
    }
    return best;
}

const struct symbol_entry *symbol_table_at(struct symbol_table *table, uint64_t address, bool code)
{
    struct candidates best = {0};
    if (table->by_address || !find_in_window(table, address, code, &best))
        best = find_in_index(table, address, code);
    /* A label without a size reaches to the next symbol, except where that may be stripped. */
    if (best.sized || !best.nearest || best.nearest->size)
        return best.sized;
    return best.nearest->address == address || table->is_complete ? best.nearest : NULL;
}

static uint32_t *name_bucket(const struct symbol_table *table, const char *name)
{
    return &table->by_name[(uint64_t)(uint32_t)hash_text(name) * table->count >> 32];
}

static void index_by_name(struct symbol_table *table)
{
    table->by_name = NEW_ARRAY(uint32_t, table->count + 1);
    table->next_by_name = NEW_ARRAY(uint32_t, table->count + 1);
    for (size_t i = table->count; i--;) {
        uint32_t *first = name_bucket(table, table->items[i].name);
        table->next_by_name[i] = *first;
        *first = (uint32_t)i + 1;
    }
}

/* In the table's order. `previous` is NULL for the first. */
static const struct symbol_entry *next_named(struct symbol_table *table, const char *name,
                                             const struct symbol_entry *previous)
{
    if (!previous && ++table->name_lookups == NAME_LOOKUPS_WITHOUT_INDEX)
        index_by_name(table);
    size_t after = previous ? (size_t)(previous - table->items) + 1 : 0;
    if (!table->by_name) {
        for (size_t i = after; i < table->count; i++)
            if (table->items[i].name[0] == name[0] && text_equals(table->items[i].name, name))
                return &table->items[i];
        return NULL;
    }
    uint32_t next = previous ? table->next_by_name[after - 1] : *name_bucket(table, name);
    while (next && !text_equals(table->items[next - 1].name, name))
        next = table->next_by_name[next - 1];
    return next ? &table->items[next - 1] : NULL;
}

const struct symbol_entry *symbol_table_named(struct symbol_table *table, const char *name)
{
    const struct symbol_entry *best = NULL;
    for (const struct symbol_entry *symbol = NULL; (symbol = next_named(table, name, symbol));)
        if (!best || is_better_alias(symbol, best))
            best = symbol;
    return best;
}

bool symbol_table_is_unique(struct symbol_table *table, const struct symbol_entry *wanted)
{
    for (const struct symbol_entry *symbol = NULL;
         (symbol = next_named(table, wanted->name, symbol));)
        if (symbol->address != wanted->address)
            return false;
    return true;
}

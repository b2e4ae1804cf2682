/* Loading only sorts (address, index) pairs. Names are not touched, and aliases are not weighed,
 * until an address is looked up. */
#include "binary/elf/elf_functions.h"

#include "arch/i386.h"
#include "base/intern.h"
#include "base/out.h"
#include "base/text.h"
#include "binary/elf/elf_symbols.h"
#include "binary/elf/fde_ranges.h"
#include "binary/elf/go_table.h"
#include "binary/elf/plt.h"

enum {
    MOST_NESTED = 64,          /* symbols between a function's start and a place in it */
    LONGEST_FOLLOWED = 1 << 16 /* bytes of a label's code */
};

struct elf_functions {
    struct elf_function_files files;
    struct elf_symbols tables[2];
    VEC(struct keyed) sorted; /* address; key_pair(size, index * 2 + table) */
    struct fde_index frames;
    struct go_table go;
    struct interner names;
};

static bool is_code(const struct elf_file *file, const struct elf_symbol *symbol)
{
    if (symbol->section == SHN_UNDEF)
        return false;
    if (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC)
        return symbol->section != SHN_ABS;
    /* Labels in assembly, but not Arm's marks of where code and data begin. */
    return (symbol->type == STT_NOTYPE || symbol->type == STT_OBJECT) &&
           symbol->section < file->sections.count &&
           (file->sections.items[symbol->section].flags & SHF_EXECINSTR) && *symbol->name &&
           *symbol->name != '$';
}

struct elf_functions *elf_functions_create(const struct elf_function_files *files)
{
    struct elf_functions *functions = NEW(struct elf_functions);
    functions->files = *files;
    struct elf_symbols *tables = functions->tables;
    tables[0] = elf_symbols_of(files->debug ? files->debug : files->code, SHT_SYMTAB);
    /* MiniDebugInfo leaves out what .dynsym has. */
    if (!tables[0].count || !tables[0].file->mapped)
        tables[1] = elf_symbols_of(files->code, SHT_DYNSYM);
    functions->go = go_table_of(files->code);

    VEC_RESERVE(&functions->sorted, tables[0].count + tables[1].count);
    for (uint32_t table = 0; table < COUNT_OF(functions->tables); table++) {
        for (uint32_t i = 0; i < tables[table].count; i++) {
            struct elf_symbol symbol = elf_symbols_get(&tables[table], i);
            if (is_code(tables[table].file, &symbol))
                VEC_PUSH(
                    &functions->sorted,
                    (struct keyed){symbol.address, key_pair((uint32_t)MIN(symbol.size, UINT32_MAX),
                                                            i * 2 + table)});
        }
    }
    sort_keyed(functions->sorted.items, functions->sorted.count);
    return functions;
}

void elf_functions_destroy(struct elf_functions *functions)
{
    if (!functions)
        return;
    VEC_FREE(&functions->sorted);
    fde_index_deinit(&functions->frames);
    interner_deinit(&functions->names);
    free(functions);
}

static struct elf_symbol symbol_at(const struct elf_functions *functions, size_t position)
{
    uint64_t value = functions->sorted.items[position].value;
    return elf_symbols_get(&functions->tables[value % 2], (uint32_t)value / 2);
}

static size_t symbols_up_to(const struct elf_functions *functions, uint64_t address)
{
    return count_at_most(functions->sorted.items, functions->sorted.count, sizeof(struct keyed),
                         address);
}

/* perf's preferences among aliases, so that the two name a function alike. */
static bool is_better(const struct elf_symbol *a, const struct elf_symbol *b)
{
    if (!a->size && !b->size)
        return false; /* the last of several labels */
    if (!a->size != !b->size)
        return a->size;
    if ((a->type == STT_NOTYPE) != (b->type == STT_NOTYPE))
        return a->type != STT_NOTYPE;
    if ((a->binding == STB_WEAK) != (b->binding == STB_WEAK))
        return a->binding != STB_WEAK;
    if ((a->binding == STB_GLOBAL) != (b->binding == STB_GLOBAL))
        return a->binding == STB_GLOBAL;
    size_t a_underscores = strspn(a->name, "_"), b_underscores = strspn(b->name, "_");
    if (a_underscores != b_underscores)
        return a_underscores < b_underscores;
    return strlen(a->name) >= strlen(b->name);
}

/* The best of the aliases that end before `*position`, which is moved to the first of them. */
static struct elf_symbol take_aliases(const struct elf_functions *functions, size_t *position)
{
    struct elf_symbol best = symbol_at(functions, --*position);
    while (*position && functions->sorted.items[*position - 1].key == best.address) {
        struct elf_symbol alias = symbol_at(functions, --*position);
        if (is_better(&alias, &best))
            best = alias;
    }
    return best;
}

/* The range of .eh_frame that holds `address`, or else the gap between two. */
static bool find_frame(struct elf_functions *functions, uint64_t address, struct symbol *range)
{
    if (!functions->frames.file)
        fde_index_init(&functions->frames, functions->files.code);
    struct fde_neighbours found = fde_index_find(&functions->frames, address);
    struct keyed before = found.before;
    bool inside = address < before.value;
    *range = inside ? (struct symbol){.start = before.key, .end = before.value}
                    : (struct symbol){.start = before.value, .end = found.next};
    return inside;
}

static struct instruction decode(const struct elf_file *file, const uint8_t *code, size_t size,
                                 uint64_t address)
{
    return file->machine == EM_386 ? i386_decode(code, size, address)
                                   : instruction_decode(file->arch, code, size, address);
}

/* The end of the code that is reached from `start` without a call, as far as it is in one piece. */
static uint64_t end_of_flow(const struct elf_file *file, uint64_t start, uint64_t limit)
{
    struct cursor code = elf_file_bytes_at(file, start);
    size_t size = MIN(MIN(limit - start, cursor_left(&code)), (size_t)LONGEST_FOLLOWED);
    AUTO_FREE bool *reached = NEW_ARRAY(bool, size + 1);
    AUTO_VEC u64_vec entries = {0};
    VEC_PUSH(&entries, 0);
    while (entries.count) {
        for (size_t at = entries.items[--entries.count]; at < size && !reached[at];) {
            struct instruction step = decode(file, code.at + at, size - at, start + at);
            memset(reached + at, true, step.length);
            if (instruction_jumps_directly(&step))
                VEC_PUSH(&entries, step.target - start);
            at = instruction_falls_through(&step) ? at + step.length : size;
        }
    }
    size_t end = 0;
    for (size_t at = 0; at < size;) {
        struct instruction step = decode(file, code.at + at, size - at, start + at);
        if (reached[at])
            end = at + step.length;
        else if (step.kind != INSTRUCTION_NOP && step.kind != INSTRUCTION_TRAP)
            break;
        at += step.length;
    }
    return start + end;
}

/* A label has no size. It reaches to the next symbol, but not into another function. */
static bool stretch_label(struct elf_functions *functions, const struct elf_symbol *label,
                          uint64_t address, struct symbol *function)
{
    const struct elf_section *section = elf_file_section_at(functions->files.code, label->address);
    if (!section)
        return false;
    struct symbol bounds;
    bool framed = find_frame(functions, label->address, &bounds);
    uint64_t end = MIN(bounds.end, section->address + section->size);
    size_t next = symbols_up_to(functions, label->address);
    if (next < functions->sorted.count)
        end = MIN(end, functions->sorted.items[next].key);
    /* With only the exported symbols, any number of others may have stood before the next. And
     * gcc's start-up file ends with a label, after which comes the program's code, named or not. */
    bool may_hide_others = !functions->tables[0].count || text_equals(label->name, "frame_dummy");
    const struct elf_file *code = functions->files.code;
    bool decodes = code->machine == EM_386 || (code->is_64 && code->arch != ARCH_OTHER);
    if (address < end && !framed && may_hide_others && decodes)
        end = end_of_flow(code, label->address, end);
    *function = (struct symbol){.start = label->address, .end = end, .raw_name = label->name};
    return address < end;
}

static bool find_symbol(struct elf_functions *functions, uint64_t address, struct symbol *function)
{
    const struct keyed *items = functions->sorted.items;
    size_t count = symbols_up_to(functions, address);
    bool is_label = count;
    for (size_t i = count; i && count - i < MOST_NESTED; i--) {
        uint64_t start = items[i - 1].key, size = items[i - 1].value >> 32;
        is_label &= !size || start != items[count - 1].key;
        if (address - start >= size)
            continue;
        size_t position = i;
        while (position < count && items[position].key == start)
            position++;
        struct elf_symbol symbol = take_aliases(functions, &position);
        if (address - start >= symbol.size) /* a shorter alias */
            symbol = symbol_at(functions, i - 1);
        *function =
            (struct symbol){.start = start, .end = start + symbol.size, .raw_name = symbol.name};
        return true;
    }
    if (!is_label)
        return false;
    struct elf_symbol label = take_aliases(functions, &count);
    return stretch_label(functions, &label, address, function);
}

static const char *keep_name(struct elf_functions *functions, char *made)
{
    AUTO_FREE char *name = made;
    return intern_copy(&functions->names, name);
}

static const char *name_stub(struct elf_functions *functions, const struct plt_stub *stub)
{
    const char *target = stub->target;
    size_t position = stub->resolver ? symbols_up_to(functions, stub->resolver) : 0;
    struct elf_symbol best = {0};
    while (position && functions->sorted.items[position - 1].key == stub->resolver) {
        struct elf_symbol alias = symbol_at(functions, --position);
        if (alias.type == STT_GNU_IFUNC && (!best.name || is_better(&alias, &best))) {
            best = alias;
            target = alias.name;
        }
    }
    if (target)
        return keep_name(functions, xasprintf("%.*s@plt", (int)strcspn(target, "@"), target));
    if (stub->resolver)
        return keep_name(functions, xasprintf("*ABS*+0x%lx@plt", stub->resolver));
    return ".plt";
}

/* The vDSO is stripped, and an exported function may be just a jump to its static body. Such a body
 * takes the name, and any other static function is called after its callers. */
static bool name_by_callers(struct elf_functions *functions, uint64_t address, bool framed,
                            struct symbol *function)
{
    const struct elf_file *file = functions->files.code;
    AUTO(out_deinit) struct out callers = {0};
    for (size_t position = functions->sorted.count;
         position && file->is_64 && file->arch != ARCH_OTHER;) {
        struct elf_symbol caller = take_aliases(functions, &position);
        struct cursor code = elf_file_bytes_at(file, caller.address);
        size_t size = MIN(caller.size, cursor_left(&code));
        for (size_t at = 0; at < size;) {
            struct instruction instruction =
                instruction_decode(file->arch, code.at + at, size - at, caller.address + at);
            at += instruction.length;
            if (instruction.target_kind != TARGET_CODE ||
                instruction.target - caller.address < size ||
                instruction.target < function->start || instruction.target > address)
                continue;
            function->start = framed ? function->start : instruction.target;
            if (instruction.kind == INSTRUCTION_JUMP) {
                function->raw_name = caller.name;
                return true;
            }
            out_printf(&callers, "%s%s", callers.length ? "|" : "", caller.name);
            break;
        }
    }
    if (callers.length)
        function->raw_name = keep_name(functions, xasprintf("%s.helper", out_peek(&callers)));
    return callers.length;
}

bool elf_functions_find(struct elf_functions *functions, uint64_t address, struct symbol *function)
{
    const struct elf_file *code = functions->files.code;
    const struct elf_section *section = elf_file_section_at(code, address);
    struct plt_stub stub;
    if (plt_find(code, section, address, &stub)) {
        *function = (struct symbol){
            .start = stub.start, .end = stub.end, .raw_name = name_stub(functions, &stub)};
        return true;
    }
    if (find_symbol(functions, address, function) ||
        go_table_function(&functions->go, address, function))
        return true;
    bool framed = find_frame(functions, address, function);
    if (functions->files.is_vdso && name_by_callers(functions, address, framed, function))
        return true;
    if (framed) {
        function->nameless = true;
        function->raw_name =
            keep_name(functions, xasprintf("%s+0x%lx", functions->files.name, function->start));
    }
    return framed;
}

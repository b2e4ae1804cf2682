#include "probe/image.h"

#include "base/sort.h"
#include "base/text.h"
#include "binary/elf/elf_symbols.h"
#include "binary/kernel/running_kernel.h"

#include <inttypes.h>

/* An index of a kernel's symbols costs as much as this many passes over them. */
enum {
    LOOKUPS_WITHOUT_INDEX = 8,
    NAME_LOOKUPS_WITHOUT_INDEX = 24
};

/* Padding before kernel functions, and arm64's marks between code and data. */
static bool is_filler(const char *name)
{
    return !*name || *name == '$' || (*name == '_' && text_after(name, "__pfx_"));
}

static bool classify(const struct elf_file *file, const struct elf_symbol *symbol,
                     enum image_symbol_kind *kind)
{
    if (symbol->section == SHN_UNDEF || symbol->section >= file->sections.count ||
        symbol->type == STT_SECTION || symbol->type == STT_FILE)
        return false;
    const struct elf_section *section = &file->sections.items[symbol->section];
    if (section->flags & SHF_EXECINSTR)
        *kind = symbol->type == STT_GNU_IFUNC ? SYMBOL_IFUNC
                : symbol->type == STT_OBJECT  ? SYMBOL_DATA
                                              : SYMBOL_CODE;
    else if (symbol->type == STT_TLS || text_after(section->name, ".data..percpu"))
        *kind = SYMBOL_PER_THREAD;
    else
        *kind = SYMBOL_DATA;
    /* A label at the end of a section, such as _etext, marks nothing. */
    return (section->flags & SHF_ALLOC) && !is_filler(symbol->name) &&
           (symbol->type == STT_TLS || symbol->address - section->address < section->size);
}

void image_add_symbols(struct probe_image *image, const struct elf_file *file, uint32_t table_type)
{
    struct elf_symbols table = elf_symbols_of(file, table_type);
    VEC_RESERVE(&image->symbols, image->symbols.count + table.count);
    for (size_t i = 0; i < table.count; i++) {
        struct elf_symbol entry = elf_symbols_get(&table, i);
        struct image_symbol symbol = {.address = entry.address,
                                      .size = entry.size,
                                      .name = entry.name,
                                      .global = entry.binding != STB_LOCAL};
        if (!classify(file, &entry, &symbol.kind))
            continue;
        const char *mark = image->kind == IMAGE_USER ? strchr(entry.name, '@') : NULL;
        if (mark) {
            symbol.name = arena_copy(&image->arena, entry.name, (size_t)(mark - entry.name));
            symbol.old_version = mark[1] != '@';
            symbol.version = mark + 1 + !symbol.old_version;
        } else if (table.dynamic) {
            bool is_default = true;
            symbol.version = elf_symbols_version(&table, i, &is_default);
            symbol.old_version = symbol.version && !is_default;
        }
        VEC_PUSH(&image->symbols, symbol);
    }
}

static void index_by_address(struct probe_image *image)
{
    image->by_address = NEW_ARRAY(struct keyed, image->symbols.count + 1);
    for (size_t i = 0; i < image->symbols.count; i++) {
        image->by_address[i] = (struct keyed){image->symbols.items[i].address, i};
        if (symbol_is_code(&image->symbols.items[i]))
            image->longest_function = MAX(image->longest_function, image->symbols.items[i].size);
    }
    sort_keyed(image->by_address, image->symbols.count);
}

static void size_by_neighbours(struct probe_image *image)
{
    index_by_address(image);
    const struct keyed *order = image->by_address;
    for (size_t i = 0, next = 0, count = image->symbols.count; i < count; i++) {
        while (next < count && order[next].key <= order[i].key)
            next++;
        if (next < count)
            image->symbols.items[order[i].value].size = order[next].key - order[i].key;
    }
}

struct error *image_add_kallsyms(struct probe_image *image)
{
    TRY(file_read("/proc/kallsyms", &image->kallsyms, NULL));
    struct kallsyms_entry entry;
    for (char *text = image->kallsyms; kallsyms_next(&text, &entry);) {
        bool ours = entry.module ? image->module && text_equals(entry.module, image->module)
                                 : !image->module;
        if (!ours || is_filler(entry.name))
            continue;
        /* Where addresses are hidden, a made-up one still tells the symbols apart. */
        uint64_t address =
            entry.address ? entry.address : (uint64_t)(image->symbols.count + 1) << 32;
        VEC_PUSH(&image->symbols,
                 (struct image_symbol){address, 0, entry.name,
                                       .kind = kallsyms_type_is_code(entry.type) ? SYMBOL_CODE
                                                                                 : SYMBOL_DATA,
                                       .global = entry.type < 'a'});
    }
    size_by_neighbours(image);
    return NULL;
}

/* Of aliases, the name that people know: exported, current, and with the fewest underscores. */
static bool is_better_alias(const struct image_symbol *a, const struct image_symbol *b)
{
    if (!a->size != !b->size)
        return a->size;
    if (a->global != b->global)
        return a->global;
    if (a->old_version != b->old_version)
        return b->old_version;
    return strspn(a->name, "_") < strspn(b->name, "_");
}

static void prefer(const struct image_symbol **best, const struct image_symbol *symbol)
{
    if (!*best || symbol->address > (*best)->address ||
        (symbol->address == (*best)->address &&
         (is_better_alias(symbol, *best) || (!is_better_alias(*best, symbol) && symbol < *best))))
        *best = symbol;
}

static const struct image_symbol *symbol_at(struct probe_image *image, uint64_t address, bool code)
{
    if (!image->by_address && ++image->address_lookups > LOOKUPS_WITHOUT_INDEX)
        index_by_address(image);
    const struct keyed *order = image->by_address;
    const struct image_symbol *sized = NULL, *nearest = NULL;
    size_t count = image->symbols.count;
    for (size_t i = order ? count_at_most(order, count, sizeof *order, address) : count; i--;) {
        const struct image_symbol *symbol = &image->symbols.items[order ? order[i].value : i];
        if (symbol->address > address ||
            (code ? !symbol_is_code(symbol) : symbol->kind != SYMBOL_DATA))
            continue;
        if (order && nearest && symbol->address < nearest->address &&
            (sized || (code && address - symbol->address >= image->longest_function)))
            break;
        prefer(&nearest, symbol);
        if (address - symbol->address < symbol->size)
            prefer(&sized, symbol);
    }
    /* A label without a size reaches to the next symbol, except where that may be stripped. */
    if (sized || !nearest || nearest->size)
        return sized;
    return nearest->address == address || image->kind != IMAGE_USER ? nearest : NULL;
}

const struct image_symbol *image_function_at(struct probe_image *image, uint64_t address)
{
    return symbol_at(image, address, true);
}

const struct image_symbol *image_data_at(struct probe_image *image, uint64_t address)
{
    return symbol_at(image, address, false);
}

const struct image_symbol *image_symbol_named(const struct probe_image *image, const char *name)
{
    const struct image_symbol *best = NULL;
    VEC_FOREACH (symbol, &image->symbols) {
        if (symbol->name[0] == name[0] && text_equals(symbol->name, name) &&
            (!best || is_better_alias(symbol, best)))
            best = symbol;
    }
    return best;
}

static void index_by_name(struct probe_image *image)
{
    VEC_FOREACH (symbol, &image->symbols) {
        uint64_t *address = map_at(&image->by_name, hash_bytes(symbol->name, strlen(symbol->name)));
        *address = *address && *address != symbol->address + 1 ? UINT64_MAX : symbol->address + 1;
    }
}

bool image_symbol_is_unique(struct probe_image *image, const struct image_symbol *wanted)
{
    if (++image->name_lookups == NAME_LOOKUPS_WITHOUT_INDEX)
        index_by_name(image);
    if (image->by_name.count)
        return map_get(&image->by_name, hash_bytes(wanted->name, strlen(wanted->name))) !=
               UINT64_MAX;
    VEC_FOREACH (symbol, &image->symbols) {
        if (symbol->name[0] == wanted->name[0] && symbol->address != wanted->address &&
            text_equals(symbol->name, wanted->name))
            return false;
    }
    return true;
}

/* A module's sections move apart when it is loaded, so the anchor must be in the same one. */
static const struct image_symbol *module_anchor(struct probe_image *image,
                                                const struct image_symbol *symbol)
{
    const struct elf_section *section =
        image->binary ? elf_file_section_at(image->binary, symbol->address) : NULL;
    while (symbol && !image_symbol_is_unique(image, symbol)) {
        const struct image_symbol *before = NULL;
        VEC_FOREACH (other, &image->symbols) {
            if (other->kind == symbol->kind && other->address < symbol->address &&
                (!section || other->address >= section->address) &&
                (!before || other->address > before->address))
                before = other;
        }
        symbol = before;
    }
    return symbol;
}

const char *image_kernel_address(struct probe_image *image, const struct image_symbol *symbol,
                                 uint64_t address)
{
    const struct image_symbol *anchor = symbol;
    if (image->kind == IMAGE_MODULE) {
        anchor = module_anchor(image, symbol);
    } else if (!symbol || !image_symbol_is_unique(image, symbol) ||
               /* A module may reuse the name, and not every kernel knows its variables' names. */
               (image->running && image->binary)) {
        anchor = image_symbol_named(image, image->arch == ARCH_X86_64 ? "_text" : "_stext");
    }
    if (!anchor || address - anchor->address > UINT32_MAX)
        return NULL;
    return arena_printf(&image->arena, "%s+%" PRIu64, anchor->name, address - anchor->address);
}

uint64_t image_got_slot(const struct probe_image *image, const char *name)
{
    const struct elf_file *file = image->binary;
    uint32_t wanted = image->arch == ARCH_X86_64 ? R_X86_64_GLOB_DAT : R_AARCH64_GLOB_DAT;
    struct elf_symbols symbols = elf_symbols_of(file, SHT_DYNSYM);
    VEC_FOREACH (section, &file->sections) {
        if (section->type != SHT_RELA || !(section->flags & SHF_ALLOC))
            continue;
        struct cursor entries = elf_file_contents(file, section);
        struct elf_relocation relocation;
        while (elf_relocation_next(file, section, &entries, &relocation))
            if (relocation.type == wanted &&
                text_equals(elf_symbols_get(&symbols, relocation.symbol).name, name))
                return relocation.offset;
    }
    return 0;
}

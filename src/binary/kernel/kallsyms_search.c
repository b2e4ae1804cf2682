#include "binary/kernel/kallsyms_search.h"

#include "base/text.h"
#include "binary/elf/elf_symbols.h"
#include "binary/search.h"

#include <sys/utsname.h>
#include <unistd.h>

struct error *kallsyms_search_init(struct kallsyms_search *search, const char *path)
{
    *search = (struct kallsyms_search){.is_running = !path};
    path = path ? path : "/proc/kallsyms";
    TRY(file_read(path, &search->text, NULL));
    bool has_addresses = false;
    struct kallsyms_entry entry;
    for (char *rest = search->text; kallsyms_next(&rest, &entry);) {
        VEC_PUSH(&search->entries, entry);
        has_addresses |= entry.address != 0;
    }
    if (!search->entries.count)
        return error_new("%s lists no symbols", path);
    if (!has_addresses)
        return error_new("%s hides the kernel's addresses\nrun as root, with kernel.kptr_restrict "
                         "at 0 or 1",
                         path);
    return NULL;
}

void kallsyms_search_deinit(struct kallsyms_search *search)
{
    free(search->text);
    VEC_FREE(&search->entries);
    arena_deinit(&search->arena);
}

/* The last symbol of a module, or of the kernel, has at most the rest of its page. */
static uint64_t end_of(const struct kallsyms_search *search, const struct kallsyms_entry *symbol)
{
    const struct kallsyms_entry *next = NULL;
    VEC_FOREACH (entry, &search->entries)
        if (entry->address > symbol->address && (!next || entry->address < next->address))
            next = entry;
    if (next && text_equals_nullable(next->module, symbol->module))
        return next->address;
    uint64_t page_end = ALIGN_UP(symbol->address + 1, (uint64_t)getpagesize());
    return next ? MIN(next->address, page_end) : page_end;
}

static void find_in_file(struct kallsyms_search *search, const char *name, bool verbose,
                         struct kallsyms_match *match)
{
    struct utsname system;
    struct build_id id = kernel_module_build_id(match->module);
    if (uname(&system) != 0)
        return;
    AUTO_PTR(elf_file_close)
    struct elf_file *file = search_module(&(struct file_search){.verbose = verbose}, system.release,
                                          match->module, &id, NEED_SYMTAB);
    struct elf_symbol symbol;
    if (file && elf_symbol_named(file, name, &symbol)) {
        match->path = arena_strdup(&search->arena, file->path);
        match->file_start = symbol.address;
    }
}

void kallsyms_search_find(struct kallsyms_search *search, const char *name, bool verbose,
                          kallsyms_match_vec *matches)
{
    VEC_FOREACH (entry, &search->entries) {
        if (!text_equals(entry->name, name))
            continue;
        struct kallsyms_match match = {.start = entry->address,
                                       .end = end_of(search, entry),
                                       .module = entry->module,
                                       .file_start = entry->address};
        if (entry->module && search->is_running)
            find_in_file(search, name, verbose, &match);
        VEC_PUSH(matches, match);
    }
}

#include "probe/sites/suggest.h"

#include "base/text.h"
#include "binary/elf/elf_symbols.h"
#include "binary/kernel/running_kernel.h"

#include <strings.h>

enum {
    MOST_SUGGESTIONS = 6,
    LONGEST_SUGGESTION = 80
};

static bool imports(const struct probe_image *image, const char *name)
{
    struct elf_symbols table = elf_symbols_of(image->elf, SHT_DYNSYM);
    for (size_t i = 0; i < table.count; i++) {
        struct elf_symbol symbol = elf_symbols_get(&table, i);
        if (symbol.section == SHN_UNDEF && text_equals(symbol.name, name))
            return true;
    }
    return false;
}

static const char *module_with(struct probe_image *image, const char *name)
{
    AUTO_FREE char *kallsyms = NULL;
    AUTO_PTR(error_free) struct error *unreadable = file_read("/proc/kallsyms", &kallsyms, NULL);
    struct kallsyms_entry entry;
    for (char *text = kallsyms; !unreadable && kallsyms_next(&text, &entry);)
        if (entry.module && text_equals(entry.name, name))
            return arena_strdup(&image->arena, entry.module);
    return NULL;
}

static void offer(string_vec *names, const char *name)
{
    VEC_FOREACH (known, names) {
        if (text_equals(*known, name))
            return;
    }
    if (names->count < MOST_SUGGESTIONS)
        VEC_PUSH(names, name);
}

static void near_names(struct probe_image *image, const struct name_query *query, string_vec *names)
{
    struct nearest_name nearest = {.wanted = query->name}, nearest_base = {.wanted = query->base};
    const char *of_base = NULL;
    AUTO_VEC string_vec containing = {0};
    VEC_FOREACH (symbol, &image->symbols) {
        if (!symbol_is_code(symbol))
            continue;
        struct function_name name = function_name_of(symbol->name, &image->arena);
        if (text_equals(name.name, query->name)) {
            /* Only the parameters or the version differ. */
            offer(names,
                  arena_printf(&image->arena, "%s%s%s%s", name.name,
                               name.parameters ? name.parameters : "", symbol->version ? "@" : "",
                               symbol->version ? symbol->version : ""));
            continue;
        }
        nearest_offer(&nearest, name.name);
        const char *base = strrchr(name.name, ':'), *before = nearest_base.best;
        if (base)
            nearest_offer(&nearest_base, base + 1);
        of_base = nearest_base.best != before ? name.name : of_base;
        if (strlen(query->base) > 2 && strcasestr(base ? base : name.name, query->base) &&
            strlen(name.name) < LONGEST_SUGGESTION)
            offer(&containing, name.name);
    }
    if (names->count)
        return;
    if (nearest.best || of_base)
        offer(names, nearest.best ? nearest.best : of_base);
    VEC_FOREACH (name, &containing) {
        offer(names, *name);
    }
}

struct error *suggest_functions(struct probe_image *image, const struct name_query *query,
                                struct error *error)
{
    const struct symbol_entry *other = image_symbol_named(image, query->text);
    if (other && !symbol_is_code(other))
        return error_hint(error, "it is a variable; give it as an argument of a probe");
    if (image->kind == IMAGE_USER && imports(image, query->text))
        return error_hint(error, "it comes from a library: give that library to -x");
    const char *module = image->running ? module_with(image, query->text) : NULL;
    if (module)
        return error_hint(error, "it is in module %s: use -m %s", module, module);
    if (image->kind == IMAGE_USER &&
        (image_symbol_named(image, "Py_BytesMain") || imports(image, "Py_BytesMain")))
        error = error_hint(error, "a function in Python has no machine code to probe; "
                                  "'sonde profile --wall' shows its time");

    AUTO_VEC string_vec names = {0};
    if (!query->is_glob)
        near_names(image, query, &names);
    AUTO(out_deinit) struct out list = {0};
    VEC_FOREACH (name, &names) {
        out_printf(&list, "%s%s", list.length ? ", " : "", *name);
    }
    error = names.count
                ? error_hint(error, "did you mean %s?", out_peek(&list))
                : error_hint(error, "'sonde probe -F' lists the functions%s",
                             image->kind == IMAGE_KERNEL ? "; for a program's, give -x PATH" : "");
    if (image_dwarf(image) || names.count)
        return error;
    AUTO_PTR(error_free)
    struct error *lack =
        image_lacks_dwarf(image, image->kind == IMAGE_USER ? "finding a static or inlined function"
                                                           : "finding an inlined function");
    return error_hint(error, "%s", lack->message);
}

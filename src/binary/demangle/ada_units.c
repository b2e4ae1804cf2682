#include "binary/demangle/ada_units.h"

#include "base/text.h"
#include "binary/elf/elf_symbols.h"

#include <ctype.h>

/* It marks a unit that is a subprogram. */
static const char *without_prefix(const char *name)
{
    const char *rest = text_after(name, "_ada_");
    return rest ? rest : name;
}

bool ada_name_is_possible(const char *name)
{
    return without_prefix(name) != name || (islower((unsigned char)*name) && strstr(name, "__"));
}

static void add_table(struct map *units, const struct elf_symbols *symbols)
{
    static const char runtime[] = "__gnat_";
    if (!symbols->count ||
        !memmem(symbols->names.at, cursor_left(&symbols->names), runtime, strlen(runtime)))
        return;
    /* The runtime's own roots, which a program calls without elaborating them. */
    static const char *const roots[] = {"ada", "gnat", "interfaces", "system"};
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        *map_at(units, hash_bytes(roots[i], strlen(roots[i]))) = 1;
    for (size_t i = 0; i < symbols->count; i++) {
        const char *name = elf_symbols_get(symbols, i).name, *unit = without_prefix(name);
        /* A package has a counter of its elaborations. */
        if (unit != name || text_ends_with(name, "_E"))
            *map_at(units, hash_bytes(unit, strlen(unit) - (unit == name ? 2 : 0))) = 1;
    }
}

void ada_units_add(struct map *units, const struct elf_file *file)
{
    if (!file)
        return;
    struct elf_symbols symbols = elf_symbols_of(file, SHT_SYMTAB);
    if (!symbols.count)
        symbols = elf_symbols_of(file, SHT_DYNSYM);
    add_table(units, &symbols);
}

bool ada_units_have(const struct map *units, const char *name)
{
    if (without_prefix(name) != name)
        return units->count;
    for (const char *end = name; units->count && (end = strstr(end, "__")); end += 2)
        if (map_get(units, hash_bytes(name, (size_t)(end - name))))
            return true;
    return false;
}

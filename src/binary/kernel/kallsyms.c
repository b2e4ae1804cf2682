#include "binary/kernel/kallsyms.h"

#include "base/sort.h"
#include "base/text.h"

#include <fnmatch.h>

enum {
    PAGE_BYTES = 4096,
    LONGEST_FUNCTION = 1 << 20,    /* a wider gap separates two images */
    LONGEST_BPF_PROGRAM = 2 << 20, /* the blocks that the kernel packs them in */
};

struct kallsyms {
    char *text;
    VEC(struct keyed) sorted; /* address; where the name and the module are in `text` */
};

struct kallsyms *kallsyms_create(char *text)
{
    struct kallsyms *kallsyms = NEW(struct kallsyms);
    kallsyms->text = text;
    bool in_order = true;
    struct kallsyms_entry entry;
    for (char *at = text; at - text < INT32_MAX && kallsyms_next(&at, &entry);) {
        if (!entry.address || entry.type == 'A' || entry.type == 'a')
            continue;
        in_order &= !kallsyms->sorted.count || VEC_LAST(&kallsyms->sorted).key <= entry.address;
        uint64_t module = entry.module ? (uint64_t)(entry.module - text) : 0;
        VEC_PUSH(&kallsyms->sorted,
                 (struct keyed){entry.address, module << 32 | (uint64_t)(entry.name - text)});
    }
    if (!in_order)
        sort_keyed(kallsyms->sorted.items, kallsyms->sorted.count);
    if (kallsyms->sorted.count)
        return kallsyms;
    kallsyms_destroy(kallsyms);
    return NULL;
}

void kallsyms_destroy(struct kallsyms *kallsyms)
{
    if (!kallsyms)
        return;
    VEC_FREE(&kallsyms->sorted);
    free(kallsyms->text);
    free(kallsyms);
}

static const char *name_of(const struct kallsyms *kallsyms, const struct keyed *item)
{
    return kallsyms->text + (uint32_t)item->value;
}

static const char *module_of(const struct kallsyms *kallsyms, const struct keyed *item)
{
    return item->value >> 32 ? kallsyms->text + (item->value >> 32) : NULL;
}

static bool is_text(const struct kallsyms *kallsyms, const struct keyed *item)
{
    return kallsyms_type_is_code(name_of(kallsyms, item)[-2]);
}

bool kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, struct symbol *function,
                   const char **module)
{
    const struct keyed *items = kallsyms->sorted.items;
    size_t count = count_at_most(items, kallsyms->sorted.count, sizeof *items, address);
    if (!count)
        return false;
    /* Among aliases perf shows the last. */
    const struct keyed *item = &items[count - 1];
    while (!is_text(kallsyms, item) && item > items && item[-1].key == item->key)
        item--;
    *module = module_of(kallsyms, item);
    *function = (struct symbol){.start = item->key,
                                .end = ALIGN_UP(item->key + PAGE_BYTES, PAGE_BYTES),
                                .raw_name = name_of(kallsyms, item)};
    /* A BPF program may run on for many pages, and need not have another after it. */
    if (*module && text_equals(*module, "bpf"))
        function->end = item->key + MIN(LONGEST_BPF_PROGRAM, UINT64_MAX - item->key);
    if (count < kallsyms->sorted.count) {
        const struct keyed *next = &items[count];
        if (next->key < function->end || (next->key - item->key < LONGEST_FUNCTION &&
                                          text_equals_nullable(*module, module_of(kallsyms, next))))
            function->end = next->key;
    }
    return is_text(kallsyms, item) && address < function->end &&
           !text_equals(function->raw_name, "_etext") &&
           !text_equals(function->raw_name, "_einittext");
}

/* The linker's labels for the bounds of sections. Without CONFIG_KALLSYMS_ALL, no other data is
 * listed. */
static bool is_section_bound(const char *name)
{
    static const char *const patterns[] = {"__start_*", "__stop_*", "__end_*",  "__begin_*",
                                           "_*_start",  "_*_stop",  "_*_end",   "_*_begin",
                                           "_[se]data", "_data",    "_end",     "_[se]*text",
                                           "_text",     "__*_base", "__*_load", "__*_limit"};
    for (size_t i = 0; *name == '_' && i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

bool kallsyms_next_variable(const struct kallsyms *kallsyms, struct kallsyms_walk *walk,
                            struct symbol *variable)
{
    const struct keyed *items = kallsyms->sorted.items;
    size_t count = kallsyms->sorted.count;
    while (walk->position < count) {
        uint64_t start = items[walk->position].key;
        const char *chosen = NULL;
        for (; walk->position < count && items[walk->position].key == start; walk->position++) {
            const struct keyed *alias = &items[walk->position];
            const char *name = name_of(kallsyms, alias);
            if (is_text(kallsyms, alias) || module_of(kallsyms, alias))
                continue;
            if (!is_section_bound(name))
                chosen = name;
            else if (text_equals(name, "__start_rodata"))
                walk->in_constants = true;
            else if (text_equals(name, "__start_ro_after_init") ||
                     text_equals(name, "__end_rodata"))
                walk->in_constants = false;
        }
        if (!chosen)
            continue;
        /* No sizes are listed. A variable reaches to the next symbol, but strings and jump tables
         * lie between constants and have none. */
        bool reaches_next = walk->position < count &&
                            !module_of(kallsyms, &items[walk->position]) && !walk->in_constants &&
                            !strchr("rR", chosen[-2]);
        *variable = (struct symbol){.start = start,
                                    .end = reaches_next ? items[walk->position].key : start + 1,
                                    .raw_name = chosen};
        return true;
    }
    return false;
}

bool kallsyms_find_module_variable(const struct kallsyms *kallsyms, uint64_t address,
                                   struct symbol *variable, const char **module)
{
    const struct keyed *items = kallsyms->sorted.items;
    size_t count = count_at_most(items, kallsyms->sorted.count, sizeof *items, address);
    const struct keyed *item = count ? &items[count - 1] : NULL;
    if (!item || is_text(kallsyms, item) || !(*module = module_of(kallsyms, item)))
        return false;
    const char *name = name_of(kallsyms, item);
    bool reaches_next = count < kallsyms->sorted.count && !strchr("rR", name[-2]) &&
                        text_equals_nullable(*module, module_of(kallsyms, item + 1)) &&
                        item[1].key - item->key <= PAGE_BYTES;
    *variable = (struct symbol){
        .start = item->key, .end = reaches_next ? item[1].key : item->key + 1, .raw_name = name};
    return true;
}

uint64_t kallsyms_address_of(const struct kallsyms *kallsyms, const char *name)
{
    VEC_FOREACH (item, &kallsyms->sorted)
        if (!module_of(kallsyms, item) && text_equals(name_of(kallsyms, item), name))
            return item->key;
    return 0;
}

uint64_t kallsyms_module_start(const struct kallsyms *kallsyms, const char *module)
{
    VEC_FOREACH (item, &kallsyms->sorted)
        if (text_equals_nullable(module_of(kallsyms, item), module) && is_text(kallsyms, item))
            return item->key / PAGE_BYTES * PAGE_BYTES;
    return 0;
}

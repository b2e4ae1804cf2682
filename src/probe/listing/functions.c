#include "probe/listing/listing.h"

#include "base/text.h"
#include "probe/sites/kprobe_blacklist.h"
#include "probe/spec/function_name.h"
#include "probe/spec/spec.h"

struct listed_function {
    uint64_t prefix; /* the name's first bytes, in their order */
    struct function_name name;
    const char *version; /* only an old one */
};

static uint64_t prefix_of(const char *name)
{
    uint64_t prefix = 0;
    memcpy(&prefix, name, strnlen(name, sizeof prefix));
    return be64toh(prefix);
}

static int compare_entries(const void *a, const void *b)
{
    const struct listed_function *x = *(const struct listed_function *const *)a,
                                 *y = *(const struct listed_function *const *)b;
    if (x->prefix != y->prefix)
        return COMPARE(x->prefix, y->prefix);
    int order = strcmp(x->name.name, y->name.name);
    if (!order)
        order = strcmp(x->name.parameters ? x->name.parameters : "",
                       y->name.parameters ? y->name.parameters : "");
    if (!order)
        order = strcmp(x->version ? x->version : "", y->version ? y->version : "");
    return order;
}

static bool reads_back(const char *text, const struct function_name *name, struct arena *arena)
{
    struct name_query query = name_query_of(text, false, arena);
    return spec_takes_name(text) && name_query_may_match(&query, name->raw) &&
           name_query_rank(&query, name) == RANK_WHOLE;
}

/* The shortest spelling that means this function: overloads have their parameters. */
static const char *spelling(const struct function_name *name, bool overloaded, struct arena *arena)
{
    if (name->name == name->raw)
        return is_identifier(name->raw) ? name->raw : spec_escape_name(name->raw, arena);
    if (!overloaded && reads_back(name->name, name, arena))
        return name->name;
    const char *signature =
        arena_printf(arena, "%s%s", name->name, name->parameters ? name->parameters : "");
    return reads_back(signature, name, arena) ? signature : spec_escape_name(name->raw, arena);
}

static bool overloads(const struct listed_function *a, const struct listed_function *b)
{
    return text_equals(a->name.name, b->name.name) && a->name.parameters && b->name.parameters &&
           !text_equals(a->name.parameters, b->name.parameters);
}

void list_functions(struct probe_image *image, const struct name_filter *filter, string_vec *names)
{
    struct arena *arena = &image->arena;
    bool demangles =
        image->kind == IMAGE_USER ? !image->options->no_demangle : image->options->demangle_kernel;
    AUTO(kprobe_blacklist_deinit) struct kprobe_blacklist text;
    kprobe_blacklist_init(&text, image);
    AUTO_VEC VEC(const struct listed_function *) entries = {0};
    VEC_FOREACH (symbol, &image->symbols) {
        if (!symbol_is_code(symbol))
            continue;
        bool mangled = symbol_name_is_mangled(symbol->name);
        struct listed_function entry = {.prefix = 0,
                                        .name = {.raw = symbol->name, .name = symbol->name},
                                        .version = symbol->old_version ? symbol->version : NULL};
        if (mangled && demangles)
            entry.name = function_name_of(symbol->name, arena);
        bool hidden =
            !filter && *entry.name.name == '_' && !symbol_name_is_mangled(entry.name.name);
        if (hidden || !name_filter_passes(filter, entry.name.name) ||
            kprobe_blacklist_refusal(&text, symbol->address, symbol))
            continue;
        entry.prefix = prefix_of(entry.name.name);
        VEC_PUSH(&entries, arena_copy(arena, &entry, sizeof entry));
    }
    VEC_SORT(&entries, compare_entries);

    for (size_t i = 0; i < entries.count; i++) {
        const struct listed_function *const *at = &entries.items[i], *entry = *at;
        if (i && compare_entries(at - 1, at) == 0)
            continue;
        size_t next = i + 1;
        while (next < entries.count && compare_entries(&entries.items[next], at) == 0)
            next++;
        bool overloaded = (i && overloads(at[-1], entry)) ||
                          (next < entries.count && overloads(entry, entries.items[next]));
        const char *name = spelling(&entry->name, overloaded, arena);
        VEC_PUSH(names, entry->version ? arena_printf(arena, "%s@%s", name, entry->version) : name);
    }
}

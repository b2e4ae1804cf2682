#include "runtime/hotspot/sites.h"

#include "binary/source/function_table.h"
#include "runtime/runtime.h"

void hotspot_sites_deinit(struct hotspot_sites *sites)
{
    interner_deinit(&sites->strings);
    interner_deinit(&sites->functions);
    interner_deinit(&sites->sites);
    VEC_FREE(&sites->hashed);
    arena_deinit(&sites->arena);
}

struct source_function *hotspot_function(struct hotspot_sites *sites, const char *name,
                                         const char *file, uint32_t first_line)
{
    struct source_function function = {.name = intern_copy(&sites->strings, name),
                                       .file = file ? intern_copy(&sites->strings, file) : NULL,
                                       .first_line = first_line};
    uint64_t key[] = {(uintptr_t)function.name, (uintptr_t)function.file, first_line};
    uint32_t id = intern(&sites->functions, key, sizeof key);
    if (id == sites->hashed.count) {
        source_function_hash(&function, hotspot_runtime.name);
        VEC_PUSH(&sites->hashed, arena_copy(&sites->arena, &function, sizeof function));
    }
    return sites->hashed.items[id];
}

const struct hotspot_site *hotspot_site(struct hotspot_sites *sites,
                                        struct source_function *function, uint32_t line,
                                        const struct hotspot_site *outer)
{
    struct hotspot_site site = {.function = function, .outer = outer, .line = line};
    return interner_key(&sites->sites, intern(&sites->sites, &site, sizeof site));
}

const struct hotspot_site *hotspot_stub_site(struct hotspot_sites *sites, const char *name)
{
    return hotspot_site(sites, hotspot_function(sites, name, NULL, 0), 0, NULL);
}

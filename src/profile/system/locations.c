/* Slow work (symbols, debug information, demangling) is done outside the lock. Two threads may both
 * do it, and then find the same interned result. */
#include "profile/system/locations.h"

#include "base/intern.h"
#include "base/out.h"
#include "base/parallel.h"
#include "binary/demangle/clone_suffix.h"

#include <inttypes.h>

enum {
    LEVEL_COUNT = LEVEL_HYPERVISOR + 1,
    DEEPEST_INLINING = 256
};

struct location_set {
    pthread_mutex_t lock;
    enum function_identity identity;
    VEC(struct map) by_offset; /* per binary and level */
    struct map labels;         /* by interned text */
    struct map lasting_names;  /* by interned raw name */
    size_t count;
    struct interner function_keys;
    VEC(struct code_function *) functions; /* by the key's id */
    struct interner strings;
    struct out key;
    struct arena arena;
};

struct location_set *locations_create(enum function_identity identity)
{
    struct location_set *locations = NEW(struct location_set);
    pthread_mutex_init(&locations->lock, NULL);
    locations->identity = identity;
    return locations;
}

void locations_destroy(struct location_set *locations)
{
    if (!locations)
        return;
    VEC_FOREACH (map, &locations->by_offset)
        map_deinit(map);
    VEC_FREE(&locations->by_offset);
    map_deinit(&locations->labels);
    map_deinit(&locations->lasting_names);
    VEC_FOREACH (function, &locations->functions)
        free((*function)->name);
    VEC_FREE(&locations->functions);
    interner_deinit(&locations->function_keys);
    interner_deinit(&locations->strings);
    out_deinit(&locations->key);
    arena_deinit(&locations->arena);
    pthread_mutex_destroy(&locations->lock);
    free(locations);
}

static const struct code_location *find_or_add(struct location_set *locations, struct map *map,
                                               uint64_t key, const struct code_location *wanted)
{
    uint64_t *found = map_at(map, key);
    if (!*found) {
        struct code_location *location = ARENA_NEW(&locations->arena, struct code_location);
        *location = *wanted;
        location->id = (uint32_t)locations->count++;
        *found = (uintptr_t)location;
    }
    return (const void *)(uintptr_t)*found;
}

const struct code_location *locations_get(struct location_set *locations, struct binary *binary,
                                          uint64_t offset, enum code_level level)
{
    size_t index = (binary ? (size_t)binary_id(binary) + 1 : 0) * LEVEL_COUNT + level;
    LOCK_SCOPE(&locations->lock);
    if (index >= locations->by_offset.count)
        VEC_EXTEND(&locations->by_offset, index + 1 - locations->by_offset.count);
    return find_or_add(locations, &locations->by_offset.items[index], offset,
                       &(struct code_location){.level = level, .binary = binary, .offset = offset});
}

const struct code_location *locations_label(struct location_set *locations, const char *label)
{
    LOCK_SCOPE(&locations->lock);
    label = intern_copy(&locations->strings, label);
    return find_or_add(locations, &locations->labels, (uintptr_t)label,
                       &(struct code_location){.label = label});
}

/* The name without what another build changes: a clone's suffix, Rust's hash, C++'s parameters.
 * The caller holds the lock, which is let go while a new name is demangled. */
static const char *lasting_name(struct location_set *locations,
                                const struct code_function *function)
{
    const char *raw = intern_copy(&locations->strings, function->raw_name);
    const char *known = map_get_pointer(&locations->lasting_names, (uintptr_t)raw);
    if (known)
        return known;
    AUTO_FREE char *plain = xstrdup(raw);
    const char *suffix = symbol_name_suffix(raw);
    if (suffix)
        plain[suffix - raw] = '\0';
    pthread_mutex_unlock(&locations->lock);
    AUTO_FREE char *name = binary_demangle(function->binary, plain);
    pthread_mutex_lock(&locations->lock);
    known = intern_copy(&locations->strings, name);
    map_set_pointer(&locations->lasting_names, (uintptr_t)raw, known);
    return known;
}

/* The caller holds the lock. */
static const struct code_function *intern_function(struct location_set *locations,
                                                   const struct code_function *wanted)
{
    const char *lasting = locations->identity == SAME_NAME && wanted->raw_name && wanted->binary
                              ? lasting_name(locations, wanted)
                              : NULL;
    bool by_name = locations->identity != SAME_SYMBOL;
    const uint64_t identity[] = {key_pair(wanted->kind, wanted->level), wanted->offset,
                                 by_name ? 0 : (uintptr_t)wanted->binary,
                                 by_name ? 0 : (uintptr_t)wanted->symbol};
    struct out *key = &locations->key;
    key->length = 0;
    out_bytes(key, identity, sizeof identity);
    if (locations->identity == SAME_NAMES || (by_name && !wanted->raw_name)) {
        out_string(key, binary_stable_name(wanted->binary));
        out_char(key, '\0');
    }
    if (wanted->raw_name && (by_name || !wanted->symbol))
        out_string(key, lasting ? lasting : wanted->raw_name);

    uint32_t id = intern(&locations->function_keys, key->data, key->length);
    if (id == locations->functions.count) {
        struct code_function *function = ARENA_NEW(&locations->arena, struct code_function);
        *function = *wanted;
        function->id = id;
        if (lasting)
            function->name = xstrdup(lasting);
        VEC_PUSH(&locations->functions, function);
    }
    return locations->functions.items[id];
}

const struct code_location *locations_adopt(struct location_set *locations,
                                            const struct code_location *earlier)
{
    if (earlier->binary)
        catalog_keep(earlier->binary);
    binary_source_function(earlier->binary, earlier->offset);
    return earlier->label
               ? locations_label(locations, earlier->label)
               : locations_get(locations, earlier->binary, earlier->offset, earlier->level);
}

struct code_frame locations_adopt_frame(struct location_set *locations, struct code_frame earlier)
{
    struct code_function wanted = {.kind = earlier.function->kind,
                                   .level = earlier.function->level,
                                   .binary = earlier.function->binary,
                                   .symbol = earlier.function->symbol,
                                   .raw_name = earlier.function->raw_name,
                                   .offset = earlier.function->offset};
    if (wanted.binary)
        catalog_keep(wanted.binary);
    if (wanted.symbol)
        binary_source_function(wanted.binary, wanted.symbol->start);
    LOCK_SCOPE(&locations->lock);
    if (wanted.kind == FUNCTION_LABEL)
        wanted.raw_name = intern_copy(&locations->strings, wanted.raw_name);
    return (struct code_frame){.function = intern_function(locations, &wanted),
                               .file = earlier.file ? intern_copy(&locations->strings, earlier.file)
                                                    : NULL,
                               .line = earlier.line};
}

static struct code_function describe(const struct code_location *location)
{
    struct code_function function = {.level = location->level, .binary = location->binary};
    if (location->label) {
        function.kind = FUNCTION_LABEL;
        function.raw_name = location->label;
    } else if (function.binary &&
               (function.symbol = binary_symbol(function.binary, location->offset))) {
        function.kind = FUNCTION_SYMBOL;
        function.raw_name = function.symbol->raw_name;
    } else {
        function.kind = FUNCTION_UNNAMED;
        function.offset = location->offset;
    }
    return function;
}

const struct code_function *location_function(struct location_set *locations,
                                              const struct code_location *location)
{
    const struct code_function *function = atomic_load(&location->function);
    if (LIKELY(function))
        return function;
    struct code_function wanted = describe(location);
    LOCK_SCOPE(&locations->lock);
    function = intern_function(locations, &wanted);
    atomic_store_explicit(&((struct code_location *)location)->function, function,
                          memory_order_release);
    return function;
}

const struct frame_list *location_frames(struct location_set *locations,
                                         const struct code_location *location)
{
    const struct frame_list *known = atomic_load(&location->frames);
    if (LIKELY(known))
        return known;
    const struct code_function *real = location_function(locations, location);
    struct source_frame sources[DEEPEST_INLINING];
    size_t count = location->binary ? binary_source_frames(location->binary, location->offset,
                                                           sources, COUNT_OF(sources))
                                    : 0;
    if (count == 0)
        sources[count++] = (struct source_frame){0};

    LOCK_SCOPE(&locations->lock);
    struct frame_list *list =
        arena_alloc(&locations->arena, sizeof *list + count * sizeof(struct code_frame));
    list->count = count;
    for (size_t i = 0; i < count; i++) {
        struct code_function inlined = {.kind = FUNCTION_INLINED,
                                        .level = location->level,
                                        .binary = location->binary,
                                        .raw_name =
                                            sources[i].raw_name ? sources[i].raw_name : "??"};
        list->frames[i] = (struct code_frame){
            .function = i + 1 == count ? real : intern_function(locations, &inlined),
            .file = sources[i].file ? intern_copy(&locations->strings, sources[i].file) : NULL,
            .line = sources[i].line,
        };
    }
    atomic_store_explicit(&((struct code_location *)location)->frames, list, memory_order_release);
    return list;
}

const char *function_name(const struct code_function *function)
{
    char *known = atomic_load(&function->name);
    if (LIKELY(known))
        return known;
    if (function->kind == FUNCTION_LABEL)
        return function->raw_name;
    char *name = function->raw_name ? binary_demangle(function->binary, function->raw_name)
                                    : xasprintf("0x%016" PRIx64, function->offset);
    if (atomic_compare_exchange_strong(&((struct code_function *)function)->name, &known, name))
        return name;
    free(name);
    return known;
}

const char *function_binary_name(const struct code_function *function)
{
    return function->binary ? binary_name(function->binary) : "[unknown]";
}

const char *binary_stable_name(const struct binary *binary)
{
    if (!binary)
        return "[unknown]";
    return binary_traits(binary)->is_generated ? "[JIT]" : binary_name(binary);
}

char code_level_mark(enum code_level level)
{
    return ".kugH"[level];
}

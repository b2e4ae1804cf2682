#include "binary/data_names.h"
#include "binary/debuginfod.h"
#include "binary/dwarf/source_lines.h"
#include "binary/dwarf/unwind_table.h"
#include "binary/elf/elf_functions.h"
#include "binary/internal.h"
#include "binary/kernel/kallsyms.h"
#include "binary/source/function_record.h"

#include "base/input/mapping.h"
#include "base/text.h"

#include <errno.h>
#include <sys/utsname.h>

static const char *keep(struct arena *arena, const char *text)
{
    return text ? arena_strdup(arena, text) : NULL;
}

static struct error *check_file(const char *option, const char *path, bool directory)
{
    struct stat status;
    if (path && stat(path, &status) != 0)
        return error_errno(errno, "%s: cannot open %s", option, path);
    if (path && S_ISDIR(status.st_mode) != directory)
        return error_new("%s: %s is %s directory", option, path, directory ? "not a" : "a");
    return NULL;
}

struct error *catalog_check_options(const struct catalog_options *options)
{
    TRY(check_file("--symfs", options->symfs, true));
    TRY(check_file("--kallsyms", options->kallsyms, false));
    TRY(check_file("--vmlinux", options->vmlinux, false));
    AUTO_PTR(elf_file_close) struct elf_file *vmlinux = NULL;
    if (options->vmlinux)
        TRY(error_hint(elf_file_open(options->vmlinux, &vmlinux),
                       "--vmlinux takes the uncompressed kernel, not vmlinuz"));
    return options->debuginfod ? debuginfod_check() : NULL;
}

struct catalog *catalog_create(const struct catalog_options *options)
{
    struct catalog *catalog = NEW(struct catalog);
    catalog->options = *options;
    catalog->functions = function_table_create();
    catalog->options.symfs = keep(&catalog->arena, options->symfs);
    catalog->options.kallsyms = keep(&catalog->arena, options->kallsyms);
    catalog->options.vmlinux = keep(&catalog->arena, options->vmlinux);
    if (options->debuginfod) {
        AUTO_PTR(error_free) struct error *error = debuginfod_create(&catalog->debuginfod);
        if (error)
            notice("%s", error->message);
    }
    return catalog;
}

static void binary_destroy(struct binary *binary)
{
    if (binary->unwind_table)
        unwind_table_destroy(binary->unwind_table);
    data_names_destroy(binary->data_names);
    source_lines_destroy(binary->lines);
    elf_functions_destroy(binary->functions);
    if (binary->ops->deinit)
        binary->ops->deinit(binary);
    elf_file_close(binary->dwz);
    if (binary->debug != binary->elf)
        elf_file_close(binary->debug);
    if (binary->symbol_file != binary->debug)
        elf_file_close(binary->symbol_file);
    elf_file_close(binary->elf);
    elf_file_close(binary->live_file);
    map_deinit(&binary->ada_units);
    map_deinit(&binary->symbols);
    arena_deinit(&binary->arena);
    free(binary);
}

void catalog_destroy(struct catalog *catalog)
{
    if (!catalog)
        return;
    MAP_FOREACH (slot, &catalog->binaries)
        binary_destroy(map_slot_pointer(slot));
    VEC_FOREACH (origin, &catalog->origins) {
        names_section_deinit(&(*origin)->names);
        map_deinit(&(*origin)->runtime_by_pid);
    }
    for (size_t i = 0; i < COUNT_OF(catalog->kallsyms_tables); i++)
        kallsyms_destroy(catalog->kallsyms_tables[i]);
    debuginfod_destroy(catalog->debuginfod);
    function_table_destroy(catalog->functions);
    map_deinit(&catalog->binaries);
    VEC_FREE(&catalog->free_ids);
    VEC_FREE(&catalog->origins);
    interner_deinit(&catalog->origin_keys);
    arena_deinit(&catalog->arena);
    free(catalog);
}

static uint32_t find_origin(struct catalog *catalog, const struct binary_origin *given)
{
    struct binary_origin facts = given ? *given : (struct binary_origin){.arch = ARCH_HOST};
    /* The pointer is not enough: the next recording may get the same one. */
    uint64_t identity[] = {(uintptr_t)given, (uint64_t)facts.finished, facts.names_size,
                           facts.names ? hash_bytes(facts.names, MIN(facts.names_size, 256)) : 0};
    uint32_t id = intern(&catalog->origin_keys, identity, sizeof identity);
    if (id < catalog->origins.count)
        return id;

    struct catalog_origin *origin = ARENA_NEW(&catalog->arena, struct catalog_origin);
    if (facts.names) {
        AUTO_PTR(error_free)
        struct error *error = names_section_read(&origin->names, facts.names, facts.names_size);
        if (error)
            notice("%s; the names are sought in the binaries", error->message);
    }
    if (facts.live)
        mappings_tolerate_changes();
    struct utsname host;
    origin->this_host = facts.live || (facts.hostname && uname(&host) == 0 &&
                                       text_equals(facts.hostname, host.nodename));
    origin->other_host = facts.hostname && !origin->this_host;
    facts.kernel_release = keep(&catalog->arena, facts.kernel_release);
    facts.hostname = NULL;
    facts.names = NULL;
    origin->facts = facts;
    VEC_PUSH(&catalog->origins, origin);
    return id;
}

static const struct binary_ops *const ops_by_kind[] = {
    [BINARY_FILE] = &file_ops,     [BINARY_VDSO] = &vdso_ops,     [BINARY_JIT] = &jit_ops,
    [BINARY_KERNEL] = &kernel_ops, [BINARY_MODULE] = &module_ops, [BINARY_OPAQUE] = &opaque_ops,
    [BINARY_SOURCE] = &source_ops, [BINARY_STUBS] = &stubs_ops,
};

static struct binary *add_binary(struct catalog *catalog, const struct binary_key *key,
                                 struct catalog_origin *origin)
{
    u32_vec *free_ids = &catalog->free_ids;
    uint32_t id =
        free_ids->count ? free_ids->items[--free_ids->count] : (uint32_t)catalog->binaries.count;
    struct binary *binary = NEW(struct binary);
    *binary = (struct binary){.ops = ops_by_kind[key->kind],
                              .catalog = catalog,
                              .origin = origin,
                              .id = id,
                              .wanted = true,
                              .key = *key};
    binary->key.path = keep(&binary->arena, key->path);
    binary->key.reference_symbol = keep(&binary->arena, key->reference_symbol);
    binary->key.origin = &origin->facts;
    binary_set_recorded(binary, names_section_find(&origin->names, key));
    binary->path = binary->key.path;
    binary->name = *binary->path == '[' ? binary->path : path_basename(binary->path);
    if (binary->ops->init)
        binary->ops->init(binary);
    return binary;
}

static uint64_t identity_of(const struct binary_key *key, uint32_t origin)
{
    const char *path = ops_by_kind[key->kind]->traits.is_generated ? "" : key->path;
    struct {
        uint64_t number, path_hash;
        uint32_t origin, kind;
        uint8_t build_id[BUILD_ID_MAX + 4];
    } identity = {.number = names_number_of(key),
                  .path_hash = hash_bytes(path, strlen(path)),
                  .origin = origin,
                  .kind = key->kind};
    memcpy(identity.build_id, key->build_id.bytes, MIN(key->build_id.size, BUILD_ID_MAX));
    return hash_bytes(&identity, sizeof identity);
}

/* The recorder numbers the processes that had one pid, and says when each began. */
static uint32_t count_pid_reuses(const struct catalog_origin *origin, struct binary_key key)
{
    /* The steps double until one goes too far, and then halve. */
    uint32_t begun = 0;
    bool overshot = false;
    for (uint32_t step = 1; step; step = overshot ? step / 2 : step * 2) {
        key.pid_reuses = begun + step;
        const struct named_binary *later = names_section_find(&origin->names, &key);
        if (later && later->since <= key.time)
            begun += step;
        else
            overshot = true;
    }
    return begun;
}

struct binary *catalog_get(struct catalog *catalog, const struct binary_key *given)
{
    const struct binary_traits *traits = &ops_by_kind[given->kind]->traits;
    struct binary_key key = *given;
    struct binary *binary;
    {
        LOCK_SCOPE(&catalog->lock);
        uint32_t origin_id = find_origin(catalog, key.origin);
        struct catalog_origin *origin = catalog->origins.items[origin_id];
        if (traits->is_file)
            origin_note_runtime(origin, path_basename(key.path), key.pid);
        if (traits->is_generated)
            key.pid_reuses = count_pid_reuses(origin, key);
        uint64_t identity = identity_of(&key, origin_id);
        if ((binary = map_get_pointer(&catalog->binaries, identity))) {
            catalog_keep(binary);
            return binary;
        }
        binary = add_binary(catalog, &key, origin);
        map_set_pointer(&catalog->binaries, identity, binary);
    }
    if (traits->is_file && binary->origin->facts.live)
        binary_open_live(binary, &key);
    return binary;
}

void catalog_add_names(struct catalog *catalog, const struct binary_origin *facts,
                       const void *names, size_t size)
{
    function_record_read(catalog->functions, names, size);
    if (facts->names_size || !names_section_starts(names, size))
        return;
    AUTO(names_section_deinit) struct names_section piece = {0};
    AUTO_PTR(error_free) struct error *error = names_section_read(&piece, names, size);
    if (error)
        return;
    LOCK_SCOPE(&catalog->lock);
    uint32_t origin_id = find_origin(catalog, facts);
    struct catalog_origin *origin = catalog->origins.items[origin_id];
    origin->names_in_pieces = true;
    VEC_FOREACH (named, &piece.binaries) {
        struct binary_key key = named_binary_key(*named);
        if (key.kind >= COUNT_OF(ops_by_kind))
            continue;
        struct named_binary *all = names_section_add(&origin->names, &key);
        names_section_merge(&origin->names, all, *named);
        struct binary *binary = map_get_pointer(&catalog->binaries, identity_of(&key, origin_id));
        if (binary)
            binary_set_recorded(binary, all);
    }
}

struct function_table *catalog_functions(struct catalog *catalog)
{
    return catalog->functions;
}

size_t catalog_count(struct catalog *catalog)
{
    LOCK_SCOPE(&catalog->lock);
    return catalog->binaries.count;
}

static void list_faults(struct catalog *catalog, bool only_new, struct arena *arena,
                        string_vec *faults)
{
    LOCK_SCOPE(&catalog->lock);
    size_t first = faults->count;
    MAP_FOREACH (slot, &catalog->binaries) {
        struct binary *binary = map_slot_pointer(slot);
        const char *fault =
            binary->lines_opened.done && binary->lines ? source_lines_fault(binary->lines) : NULL;
        if (fault && !(only_new && binary->fault_was_given))
            VEC_PUSH(faults, arena_printf(arena, "%s lacks lines and inlined calls, since %s",
                                          binary->name, fault));
        binary->fault_was_given = fault;
    }
    if (faults->count > first)
        qsort(faults->items + first, faults->count - first, sizeof *faults->items, compare_strings);
}

void catalog_debug_faults(struct catalog *catalog, struct arena *arena, string_vec *faults)
{
    list_faults(catalog, false, arena, faults);
}

void catalog_warn_of_new_faults(struct catalog *catalog)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec faults = {0};
    list_faults(catalog, true, &arena, &faults);
    VEC_FOREACH (fault, &faults)
        notice("%s", *fault);
}

void catalog_keep(struct binary *binary)
{
    atomic_store_explicit(&binary->wanted, true, memory_order_relaxed);
}

void catalog_sweep(struct catalog *catalog)
{
    LOCK_SCOPE(&catalog->lock);
    AUTO(map_deinit) struct map all = catalog->binaries;
    catalog->binaries = (struct map){0};
    MAP_FOREACH (slot, &all) {
        struct binary *binary = map_slot_pointer(slot);
        if (atomic_exchange(&binary->wanted, false) || binary == binary->origin->kernel) {
            map_set_pointer(&catalog->binaries, slot->key, binary);
            continue;
        }
        if (binary->ops->traits.is_generated)
            map_remove(&binary->origin->runtime_by_pid, (uint64_t)binary->key.pid);
        VEC_PUSH(&catalog->free_ids, binary->id);
        binary_destroy(binary);
    }
}

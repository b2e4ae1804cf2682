#include "binary/data_names.h"
#include "binary/debuginfod.h"
#include "binary/dwarf/source_lines.h"
#include "binary/dwarf/unwind_table.h"
#include "binary/elf/elf_functions.h"
#include "binary/internal.h"
#include "binary/kernel/kallsyms.h"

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
    binary->recorded = names_section_find(&origin->names, key);
    if (binary->recorded && binary->recorded->functions.count)
        binary->recorded_use = RECORDED_BEFORE_FILES;
    binary->path = binary->key.path;
    binary->name = *binary->path == '[' ? binary->path : path_basename(binary->path);
    if (binary->ops->init)
        binary->ops->init(binary);
    return binary;
}

struct binary *catalog_get(struct catalog *catalog, const struct binary_key *key)
{
    const struct binary_traits *traits = &ops_by_kind[key->kind]->traits;
    const char *path = traits->is_generated ? "" : key->path;
    struct {
        uint64_t number, path_hash;
        uint32_t origin, kind;
        uint8_t build_id[BUILD_ID_MAX + 4];
    } identity = {.number = names_number_of(key),
                  .path_hash = hash_bytes(path, strlen(path)),
                  .origin = 0,
                  .kind = key->kind};
    memcpy(identity.build_id, key->build_id.bytes, MIN(key->build_id.size, BUILD_ID_MAX));

    struct binary *binary;
    {
        LOCK_SCOPE(&catalog->lock);
        identity.origin = find_origin(catalog, key->origin);
        struct catalog_origin *origin = catalog->origins.items[identity.origin];
        if (traits->is_file)
            origin_note_runtime(origin, path_basename(path), key->pid);
        uint64_t hash = hash_bytes(&identity, sizeof identity);
        if ((binary = map_get_pointer(&catalog->binaries, hash))) {
            catalog_keep(binary);
            return binary;
        }
        binary = add_binary(catalog, key, origin);
        map_set_pointer(&catalog->binaries, hash, binary);
    }
    if (traits->is_file && binary->origin->facts.live)
        binary_open_live(binary, key);
    return binary;
}

size_t catalog_count(struct catalog *catalog)
{
    LOCK_SCOPE(&catalog->lock);
    return catalog->binaries.count;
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

#include "binary/search.h"

#include "base/text.h"
#include "binary/cache/cache.h"
#include "binary/cache/trust.h"
#include "binary/debuginfod.h"
#include "binary/elf/decompress.h"
#include "binary/kernel/running_kernel.h"

#include <errno.h>
#include <libdeflate.h>

#define DEBUG_ROOT "/usr/lib/debug"

/* What a candidate has to be. */
struct wanted {
    const struct build_id *id;
    const uint32_t *checksum;
    enum {
        WANT_ANYTHING,
        WANT_CODE,
        WANT_SYMTAB,
        WANT_DWARF
    } contents;
};

static void tell(struct file_search *search, const char *path, const char *outcome)
{
    if (search->verbose)
        notice("looking at %s: %s", path, outcome);
    if (search->trail)
        out_printf(search->trail, "  %s: %s\n", path, outcome);
}

static struct error *open_compressed(const void *data, size_t data_size, const char *name,
                                     struct elf_file **file)
{
    size_t size;
    void *image = decompress_file(data, data_size, &size);
    return image ? elf_file_from_memory(image, size, name, file) : error_new("cannot decompress");
}

static struct error *open_candidate(const char *path, struct elf_file **file)
{
    if (!strstr(path_basename(path), ".ko.") || text_ends_with(path, ".debug"))
        return elf_file_open(path, file);
    AUTO(mapped_file_deinit) struct mapped_file packed = {0};
    TRY(mapped_file_init(&packed, path));
    return open_compressed(packed.data, packed.size, path, file);
}

static const char *find_fault(struct file_search *search, const struct wanted *wanted,
                              const struct elf_file *file)
{
    bool has_id = wanted->id && wanted->id->size;
    if (has_id ? !elf_file_is_build(file, wanted->id)
               : wanted->checksum &&
                     libdeflate_crc32(0, file->data, file->size) != *wanted->checksum) {
        search->other_build = true;
        return "a different build";
    }
    if (wanted->contents == WANT_CODE && !elf_file_has_code(file))
        return "no code";
    if (wanted->contents == WANT_SYMTAB && !elf_file_section_of_type(file, SHT_SYMTAB))
        return "no symbol table";
    if (wanted->contents == WANT_DWARF && !elf_file_has_dwarf(file))
        return "no DWARF";
    return NULL;
}

/* Frees `path`, which may be NULL. */
static struct elf_file *examine(struct file_search *search, const struct wanted *wanted,
                                char *given)
{
    AUTO_FREE char *path = given;
    if (!path)
        return NULL;
    AUTO_PTR(elf_file_close) struct elf_file *file = NULL;
    AUTO_PTR(error_free) struct error *error = open_candidate(path, &file);
    if (error) {
        tell(search, path, error->code == ENOENT ? "not there" : error->message);
        return NULL;
    }
    const char *fault = find_fault(search, wanted, file);
    tell(search, path, fault ? fault : "found");
    return fault ? NULL : STEAL(file);
}

static const char *symfs_of(const struct file_search *search)
{
    return search->symfs ? search->symfs : "";
}

/* Tries a path below --symfs, unless `*found` is already set. */
PRINTF_LIKE(4)
static void try_path(struct file_search *search, const struct wanted *wanted,
                     struct elf_file **found, const char *format, ...)
{
    if (*found)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = xvasprintf(format, arguments);
    va_end(arguments);
    *found = examine(search, wanted, xasprintf("%s%s", symfs_of(search), path));
}

struct elf_file *search_try(struct file_search *search, const struct build_id *id,
                            const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    char *path = xvasprintf(path_format, arguments);
    va_end(arguments);
    return examine(search, &(struct wanted){.id = id}, path);
}

/* Every local place that goes by build-id. */
static void try_id(struct file_search *search, const struct wanted *wanted, struct elf_file **found)
{
    const struct build_id *id = wanted->id;
    if (*found || !id || !id->size)
        return;
    struct build_id_text hex = build_id_text(id);
    bool code = wanted->contents == WANT_CODE;
    if (code)
        try_path(search, wanted, found, DEBUG_ROOT "/.build-id/%.2s/%s", hex.text, hex.text + 2);
    /* Some debug files are whole, unstripped binaries, as the vDSO's is. */
    try_path(search, wanted, found, DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex.text, hex.text + 2);
    static const char *const files[] = {CACHE_DEBUG, CACHE_ELF, "vdso"};
    for (size_t i = code; i < COUNT_OF(files) && !*found; i++) {
        *found = examine(search, wanted, cache_find(id, files[i]));
        if (*found)
            cache_touch(id);
        else
            *found = examine(search, wanted, cache_find_in_perf(id, files[i]));
    }
}

static void try_foreign(struct file_search *search, const struct wanted *wanted,
                        struct elf_file **found, const char *file)
{
    if (*found || !wanted->id)
        return;
    *found = examine(search, wanted, cache_find(wanted->id, file));
    if (*found)
        cache_touch(wanted->id);
}

static void try_download(struct file_search *search, const struct wanted *wanted,
                         struct elf_file **found, const char *name)
{
    if (*found || !search->debuginfod || !wanted->id)
        return;
    enum debuginfod_artifact what =
        wanted->contents == WANT_CODE ? DOWNLOAD_EXECUTABLE : DOWNLOAD_DEBUG;
    *found = examine(search, wanted, debuginfod_fetch(search->debuginfod, what, wanted->id, name));
}

struct elf_file *search_binary(struct file_search *search, const char *path,
                               const struct build_id *id)
{
    struct wanted wanted = {.id = id, .contents = WANT_CODE};
    struct elf_file *found = NULL;
    if (path && *path != '[')
        try_path(search, &wanted, &found, "%s%s", search->symfs && *path != '/' ? "/" : "", path);
    if (path && search->symfs)
        try_path(search, &wanted, &found, "/%s", path_basename(path));
    try_id(search, &wanted, &found);
    try_foreign(search, &wanted, &found, CACHE_FOREIGN_ELF);
    try_download(search, &wanted, &found, path ? path : "a binary");
    return found;
}

static char *directory_of(const char *path)
{
    const char *name = path_basename(path);
    return name == path ? xstrdup(".") : xstrndup(path, (size_t)(name - path) - 1);
}

static void try_debug_link(struct file_search *search, struct wanted wanted,
                           struct elf_file **found, const struct elf_file *binary, const char *path)
{
    struct cursor link = elf_file_read(binary, ".gnu_debuglink");
    const char *name = cursor_string(&link);
    cursor_bytes(&link, 3 - strlen(name) % 4);
    uint32_t checksum = cursor_u32(&link);
    if (link.overrun)
        return;
    wanted.checksum = &checksum;
    AUTO_FREE char *directory = directory_of(path);
    try_path(search, &wanted, found, "%s/%s", directory, name);
    try_path(search, &wanted, found, "%s/.debug/%s", directory, name);
    try_path(search, &wanted, found, DEBUG_ROOT "%s/%s", directory, name);
}

struct elf_file *search_debug_file(struct file_search *search, const struct elf_file *binary,
                                   const char *path, enum debug_need need)
{
    struct wanted wanted = {.id = &binary->build_id,
                            .contents = need == NEED_SYMTAB ? WANT_SYMTAB : WANT_DWARF};
    struct elf_file *found = NULL;
    try_id(search, &wanted, &found);
    try_debug_link(search, wanted, &found, binary, path);
    if (wanted.id->size && *path == '/') {
        try_path(search, &wanted, &found, DEBUG_ROOT "%s.debug", path);
        try_path(search, &wanted, &found, DEBUG_ROOT "%s", path);
        try_path(search, &wanted, &found, "%s.debug", path);
    }
    if (file_is_foreign(&binary->status) || text_ends_with(binary->path, CACHE_FOREIGN_ELF))
        try_foreign(search, &wanted, &found, CACHE_FOREIGN_DEBUG);
    try_download(search, &wanted, &found, path);
    return found;
}

struct elf_file *search_dwz_file(struct file_search *search, const struct elf_file *debug)
{
    struct cursor link = elf_file_read(debug, ".gnu_debugaltlink");
    const char *name = cursor_string(&link);
    struct build_id id = link.overrun ? elf_file_supplement(debug, &name)
                                      : build_id_from(link.at, cursor_left(&link));
    if (!*name)
        return NULL;
    struct wanted wanted = {.id = &id};
    struct elf_file *found = NULL;
    if (*name == '/') {
        try_path(search, &wanted, &found, "%s", name);
    } else {
        AUTO_FREE char *real = realpath(debug->path, NULL);
        AUTO_FREE char *directory = directory_of(real ? real : debug->path);
        found = search_try(search, &id, "%s/%s", directory, name);
    }
    try_id(search, &wanted, &found);
    try_download(search, &wanted, &found, name);
    return found;
}

struct elf_file *search_minidebuginfo(struct file_search *search, const struct elf_file *binary)
{
    const struct elf_section *section = elf_file_section(binary, ".gnu_debugdata");
    if (!section)
        return NULL;
    struct elf_file *file = NULL;
    AUTO_FREE char *name = xasprintf("%s(.gnu_debugdata)", binary->path);
    AUTO_PTR(error_free)
    struct error *error = open_compressed(section->data, section->size, name, &file);
    tell(search, name, error ? error->message : "found");
    return file;
}

static struct elf_file *find_vmlinux(struct file_search *search, const struct wanted *wanted,
                                     const char *release)
{
    static const char *const by_release[] = {
        DEBUG_ROOT "/boot/vmlinux-%s",       DEBUG_ROOT "/lib/modules/%s/vmlinux",
        DEBUG_ROOT "/boot/vmlinux-%s.debug", "/boot/vmlinux-%s",
        "/lib/modules/%s/build/vmlinux",     "/lib/modules/%s/vmlinux",
    };
    struct elf_file *found = NULL;
    for (size_t i = 0; release && i < COUNT_OF(by_release); i++)
        try_path(search, wanted, &found, by_release[i], release);
    try_id(search, wanted, &found);
    if (wanted->id && wanted->id->size) { /* these names say nothing about the build */
        try_path(search, wanted, &found, search->symfs ? "/vmlinux" : "vmlinux");
        try_path(search, wanted, &found, "/boot/vmlinux");
    }
    return found;
}

struct elf_file *search_vmlinux(struct file_search *search, const char *release,
                                const struct build_id *id)
{
    struct wanted wanted = {.id = id, .contents = WANT_DWARF};
    struct elf_file *found = find_vmlinux(search, &wanted, release);
    try_download(search, &wanted, &found, "the kernel");
    if (found)
        return found;
    struct file_search quiet = {.symfs = search->symfs};
    return find_vmlinux(&quiet, &(struct wanted){.id = id, .contents = WANT_SYMTAB}, release);
}

/* Appends the files below `directory` that are the module `name`. */
static void list_module(const char *directory, const char *name, int depth, struct arena *arena,
                        string_vec *paths)
{
    AUTO_VEC string_vec entries = {0};
    error_free(file_list(directory, arena, &entries));
    VEC_FOREACH (entry, &entries) {
        const char *path = arena_printf(arena, "%s/%s", directory, *entry);
        struct stat status;
        if (strstr(*entry, ".ko")) {
            AUTO_FREE char *module = kernel_module_name(*entry);
            if (text_equals(module, name))
                VEC_PUSH(paths, path);
        } else if (depth && lstat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
            list_module(path, name, depth - 1, arena, paths);
        }
    }
}

struct elf_file *search_module(struct file_search *search, const char *release, const char *name,
                               const struct build_id *id, enum debug_need need)
{
    enum {
        DEEPEST = 12
    };
    static const char *const roots[] = {"/lib/modules", DEBUG_ROOT "/lib/modules",
                                        DEBUG_ROOT "/usr/lib/modules"};
    struct wanted wanted = {.id = id, .contents = need == NEED_SYMTAB ? WANT_SYMTAB : WANT_DWARF};
    struct elf_file *found = NULL;
    try_id(search, &wanted, &found);
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_FREE char *module = kernel_module_name(name);
    for (size_t i = need == NEED_SEPARATE_DWARF; release && i < COUNT_OF(roots) && !found; i++) {
        const char *root = arena_printf(&arena, "%s%s/%s", symfs_of(search), roots[i], release);
        AUTO_VEC string_vec paths = {0};
        list_module(root, module, DEEPEST, &arena, &paths);
        if (!paths.count)
            tell(search, root, "no such module");
        VEC_FOREACH (path, &paths)
            found = found ? found : examine(search, &wanted, xstrdup(*path));
    }
    try_download(search, &wanted, &found, name);
    return found;
}

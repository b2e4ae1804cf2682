/* The files that another machine needs in order to read a binary as this one does. */
#include "binary/cache/cache.h"
#include "binary/dwarf/source_lines.h"
#include "binary/internal.h"
#include "binary/kernel/running_kernel.h"

struct file_export {
    binary_file_visitor *visitor;
    void *context;
};

static void visit_elf(void *context, const struct build_id *id, const char *role,
                      const char *origin, const struct elf_file *file)
{
    const struct file_export *visit = context;
    visit->visitor(
        visit->context,
        &(struct binary_file){
            .id = *id, .role = role, .origin = origin, .bytes = file->data, .size = file->size});
}

static bool visit_text(const struct file_export *visit, const struct binary *binary,
                       const char *role, const char *path)
{
    AUTO_FREE char *text = NULL;
    struct binary_file file = {
        .id = *binary_cache_id(binary), .role = role, .origin = binary->path};
    if (path && file.id.size)
        error_free(file_read(path, &text, &file.size));
    file.bytes = text;
    if (text)
        visit->visitor(visit->context, &file);
    return text;
}

static bool visit_cached(const struct file_export *visit, const struct binary *binary,
                         const char *role)
{
    AUTO_FREE char *path = cache_find(binary_cache_id(binary), role);
    return visit_text(visit, binary, role, path);
}

static bool visit_kallsyms(const struct file_export *visit, struct binary *kernel)
{
    if (!kernel_read_kallsyms(kernel))
        return false;
    /* A copy from another boot has the modules in the wrong places. */
    bool is_current = kernel->kernel.own_kallsyms && kernel_is_running(kernel) &&
                      binary_is_of_this_boot(kernel) && kernel_symbol_address("_stext");
    return visit_text(visit, kernel, CACHE_KALLSYMS,
                      is_current ? "/proc/kallsyms" : kernel->kernel.kallsyms_path);
}

static bool visit_elf_files(struct file_export *visit, struct binary *binary)
{
    const struct elf_file *code = binary_elf(binary), *debug = binary_debug_elf(binary);
    if (!code)
        return false;
    struct build_id id = elf_file_identity(code);
    visit_elf(visit, &id, elf_file_has_code(code) ? CACHE_ELF : CACHE_DEBUG, binary->path, code);
    const struct elf_file *symbols = binary_symbol_elf(binary), *dwz = binary_dwz_elf(binary);
    debug = debug ? debug : symbols && symbols->mapped ? symbols : code;
    if (debug != code)
        visit_elf(visit, &id, CACHE_DEBUG, binary->path, debug);
    if (dwz && dwz->build_id.size)
        visit_elf(visit, &dwz->build_id, CACHE_DEBUG, dwz->path, dwz);
    if (binary->lines)
        source_lines_visit_split(binary->lines, visit_elf, visit);
    return true;
}

const char *binary_visit_files(struct binary *binary, binary_file_visitor *visitor, void *context)
{
    struct file_export visit = {visitor, context};
    enum binary_kind kind = binary->key.kind;
    if (kind == BINARY_OPAQUE)
        return NULL;
    if (kind == BINARY_JIT) {
        bool has_map = visit_cached(&visit, binary, CACHE_PERF_MAP);
        return visit_cached(&visit, binary, CACHE_JITDUMP) || has_map
                   ? NULL
                   : "the recorder kept no copy; take the file along and pass --symfs";
    }
    if (!binary_cache_id(binary)->size)
        return "the recording has no build-id for it; take the file along and pass --symfs";
    bool has_listing = kind == BINARY_KERNEL && visit_kallsyms(&visit, binary);
    return visit_elf_files(&visit, binary) || has_listing ? NULL : "the recorded build is not here";
}

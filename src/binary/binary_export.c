/* The files that another machine needs in order to read a binary as this one does. */
#include "binary/cache/cache.h"
#include "binary/dwarf/source_lines.h"
#include "binary/internal.h"

static void visit_elf(void *context, const struct build_id *id, const char *role,
                      const char *origin, const struct elf_file *file)
{
    const struct file_export *visit = context;
    visit->visitor(
        visit->context,
        &(struct binary_file){
            .id = *id, .role = role, .origin = origin, .bytes = file->data, .size = file->size});
}

bool export_text(struct file_export *visit, const struct binary *binary, const char *role,
                 const char *path)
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

const char *export_elf_files(struct binary *binary, struct file_export *visit)
{
    if (!binary_cache_id(binary)->size)
        return "the recording has no build-id for it; take the file along and pass --symfs";
    const struct elf_file *code = binary_elf(binary), *debug = binary_debug_elf(binary);
    if (!code)
        return "the recorded build is not here";
    struct build_id id = elf_file_identity(code);
    visit_elf(visit, &id, elf_file_has_code(code) ? CACHE_ELF : CACHE_DEBUG, binary->path, code);
    const struct elf_file *symbols = binary_symbol_elf(binary), *dwz = binary_dwz_elf(binary);
    if (!debug)
        debug = symbols && symbols->mapped ? symbols : code;
    if (debug != code)
        visit_elf(visit, &id, CACHE_DEBUG, binary->path, debug);
    if (dwz && dwz->build_id.size)
        visit_elf(visit, &dwz->build_id, CACHE_DEBUG, dwz->path, dwz);
    if (binary->lines)
        source_lines_visit_split(binary->lines, visit_elf, visit);
    return NULL;
}

const char *binary_visit_files(struct binary *binary, binary_file_visitor *visitor, void *context)
{
    struct file_export visit = {visitor, context};
    return binary->ops->visit_files ? binary->ops->visit_files(binary, &visit) : NULL;
}

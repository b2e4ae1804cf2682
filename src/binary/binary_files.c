/* Finds a binary's files: the code, the symbols and the DWARF. */
#include "binary/internal.h"

struct file_search binary_file_search(const struct binary *binary)
{
    const struct catalog *catalog = binary->catalog;
    return (struct file_search){.symfs = catalog->options.symfs,
                                .verbose = catalog->options.verbose > 0,
                                .debuginfod = catalog->debuginfod};
}

const struct build_id *binary_cache_id(const struct binary *binary)
{
    return binary->recorded && binary->recorded->kept.size ? &binary->recorded->kept
                                                           : &binary->key.build_id;
}

void binary_adopt_files(struct binary *binary, struct elf_file *elf, struct elf_file *debug)
{
    ONCE (&binary->elf_opened)
        binary->elf = elf;
    ONCE (&binary->debug_opened)
        binary->debug = debug;
}

const struct elf_file *binary_elf(struct binary *binary)
{
    ONCE (&binary->elf_opened) {
        struct file_search search = binary_file_search(binary);
        if (binary->ops->open_elf)
            binary->elf = binary->ops->open_elf(binary, &search);
        binary->other_build = search.other_build;
    }
    return binary->elf;
}

static struct elf_file *find_debug_file(struct binary *binary, struct file_search *search,
                                        enum debug_need need)
{
    return binary->ops->open_debug ? binary->ops->open_debug(binary, search, need) : NULL;
}

const struct elf_file *binary_debug_elf(struct binary *binary)
{
    if (!binary_elf(binary))
        return NULL;
    ONCE (&binary->debug_opened) {
        struct file_search search = binary_file_search(binary);
        binary->debug = elf_file_has_dwarf(binary->elf)
                            ? binary->elf
                            : find_debug_file(binary, &search, NEED_SEPARATE_DWARF);
    }
    return binary->debug;
}

const struct elf_file *binary_dwz_elf(struct binary *binary)
{
    if (!binary_debug_elf(binary))
        return NULL;
    ONCE (&binary->dwz_opened) {
        struct file_search search = binary_file_search(binary);
        binary->dwz = search_dwz_file(&search, binary->debug);
    }
    return binary->dwz;
}

const struct elf_file *binary_symbol_elf(struct binary *binary)
{
    if (!binary_elf(binary) || elf_file_section_of_type(binary->elf, SHT_SYMTAB))
        return NULL;
    ONCE (&binary->symbols_opened) {
        const struct elf_file *debug = binary_debug_elf(binary);
        struct file_search quiet = {.symfs = binary->catalog->options.symfs};
        struct file_search search = binary_file_search(binary);
        binary->symbol_file = debug && elf_file_section_of_type(debug, SHT_SYMTAB)
                                  ? binary->debug
                                  : find_debug_file(binary, &quiet, NEED_SYMTAB);
        if (binary->symbol_file && binary->symbol_file != debug && search.verbose)
            notice("looking at %s: found symbols", binary->symbol_file->path);
        if (!binary->symbol_file)
            binary->symbol_file = search_minidebuginfo(&search, binary->elf);
    }
    return binary->symbol_file;
}

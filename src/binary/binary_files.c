/* Finds a binary's files: the code, the symbols and the DWARF. */
#include "base/text.h"
#include "binary/elf/elf_functions.h"
#include "binary/internal.h"
#include "binary/live_process.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

enum {
    RECENT_S = 24 * 3600,
    LARGEST_SNAPSHOT = 32 << 20,
};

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

/* A program that was built lately may be overwritten while we have it mapped, so it is copied. */
static struct elf_file *snapshot(struct elf_file *file, int fd)
{
    if (file->size > LARGEST_SNAPSHOT || time(NULL) - file->status.st_mtime > RECENT_S)
        return file;
    AUTO_FREE void *image = xmalloc(file->size);
    struct elf_file *copy = NULL;
    if (pread(fd, image, file->size, 0) == (ssize_t)file->size)
        error_free(elf_file_from_memory(STEAL(image), file->size, file->path, &copy));
    elf_file_close(file);
    return copy;
}

void binary_open_live(struct binary *binary, const struct binary_key *key)
{
    AUTO_CLOSE int fd = -1;
    AUTO_PTR(elf_file_close) struct elf_file *file = live_open_binary(key, &fd);
    if (file)
        file = snapshot(STEAL(file), fd);
    if (file)
        ONCE (&binary->elf_opened)
            binary->elf = STEAL(file);
}

/* Whether the mapping is as long as the file's code, or as all its segments together. */
static bool has_shape_of_mapping(const struct binary *binary, const struct elf_file *file)
{
    static const uint64_t page_sizes[] = {4 << 10, 16 << 10, 64 << 10};
    size_t page_kinds = file->machine == EM_X86_64 ? 1 : COUNT_OF(page_sizes);
    uint64_t size = binary->key.end - binary->key.start;
    const struct elf_segment *first = elf_file_segment(file, PT_LOAD);
    VEC_FOREACH (segment, &file->segments) {
        for (size_t i = 0; i < page_kinds && segment->type == PT_LOAD; i++) {
            uint64_t page = page_sizes[i],
                     end = ALIGN_UP(segment->address + segment->memory_size, page);
            if (size == end - first->address / page * page ||
                ((segment->flags & PF_X) && size == end - segment->address / page * page))
                return true;
        }
    }
    return false;
}

static bool may_be_inode(const struct elf_file *file, uint64_t inode)
{
    /* An overlay shows other numbers than those of the files that are mapped. */
    struct statfs system;
    return !inode || inode == file->status.st_ino ||
           (statfs(file->path, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC);
}

static bool is_newer(const struct elf_file *file, const struct binary_origin *recording)
{
    struct timespec written = file->status.st_mtim;
    return recording->finished && written.tv_sec >= recording->finished &&
           (written.tv_sec > recording->finished ||
            (recording->finished_ns && written.tv_nsec > recording->finished_ns));
}

/* With no id to go by, a file on the machine that recorded it must be the same inode, and must not
 * have been written since. On another machine, the system's files have the same paths whatever
 * their build, so they must be the same inode, as in one container image, and fit the mapping. */
static bool may_be_recorded_file(const struct binary *binary, const struct elf_file *file)
{
    static const char *const system_folders[] = {"/usr/", "/lib", "/bin/", "/sbin/"};
    const struct catalog_origin *origin = binary->origin;
    if (binary->catalog->options.symfs)
        return true;
    if (origin->this_host)
        return may_be_inode(file, binary->key.inode) && !is_newer(file, &origin->facts);
    for (size_t i = 0; i < COUNT_OF(system_folders) && origin->other_host; i++)
        if (text_after(binary->path, system_folders[i]))
            return (!binary->key.inode || binary->key.inode == file->status.st_ino) &&
                   has_shape_of_mapping(binary, file);
    return true;
}

static struct elf_file *open_file(struct binary *binary, struct file_search *search)
{
    const struct build_id *id = binary_cache_id(binary);
    AUTO_FREE char *path = xstrdup(binary->path);
    if (id->size && text_ends_with(path, " (deleted)"))
        *strrchr(path, ' ') = 0;
    AUTO_PTR(elf_file_close) struct elf_file *file = search_binary(search, path, id);
    if (!file || id->size || may_be_recorded_file(binary, file))
        return STEAL(file);
    search->other_build = true;
    if (search->verbose)
        notice("not using %s: it is not the file that was recorded", file->path);
    return NULL;
}

static struct elf_file *open_vdso(struct binary *binary, struct file_search *search)
{
    const struct build_id *id = binary_cache_id(binary);
    if (names_number_of(&binary->key))
        return NULL; /* a 32-bit one, and the recorded id is the 64-bit one's */
    AUTO_PTR(elf_file_close) struct elf_file *ours = live_open_vdso();
    if (ours && (id->size ? build_id_equals(id, &ours->build_id) : kernel_is_running(binary)))
        return STEAL(ours);
    return search_binary(search, NULL, id);
}

const struct elf_file *binary_elf(struct binary *binary)
{
    ONCE (&binary->elf_opened) {
        struct file_search search = binary_file_search(binary);
        enum binary_kind kind = binary->key.kind;
        if (kind == BINARY_FILE)
            binary->elf = open_file(binary, &search);
        else if (kind == BINARY_VDSO)
            binary->elf = open_vdso(binary, &search);
        else if (kind == BINARY_KERNEL || kind == BINARY_MODULE)
            binary->elf = kernel_open_elf(binary, &search);
        binary->other_build = search.other_build;
    }
    return binary->elf;
}

static struct elf_file *find_debug_file(struct binary *binary, struct file_search *search,
                                        enum debug_need need)
{
    if (binary->key.kind == BINARY_KERNEL)
        return NULL;
    if (binary->key.kind == BINARY_MODULE)
        return search_module(search, binary->origin->facts.kernel_release, binary->path,
                             &binary->elf->build_id, need);
    return search_debug_file(search, binary->elf, binary->path, NULL, need);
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

struct elf_functions *binary_functions(struct binary *binary)
{
    if (!binary_elf(binary))
        return NULL;
    ONCE (&binary->functions_read)
        binary->functions = elf_functions_create(
            &(struct elf_function_files){.code = binary->elf,
                                         .debug = binary_symbol_elf(binary),
                                         .name = binary->name,
                                         .is_vdso = binary->key.kind == BINARY_VDSO});
    return binary->functions;
}

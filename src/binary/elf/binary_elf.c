/* Programs, libraries and the vDSO, and what the kernel has in common with them. */
#include "base/text.h"
#include "binary/dwarf/source_lines.h"
#include "binary/elf/elf_functions.h"
#include "binary/internal.h"
#include "binary/live_process.h"
#include "binary/remedies.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

enum {
    RECENT_S = 24 * 3600,
    LARGEST_HEAP_COPY = 256 << 10,
    LARGEST_COPY = 32 << 20,
};

/* A program that was built lately may be overwritten while we have it mapped, so it is copied. */
static bool wants_copy(const struct elf_file *file)
{
    return file->size <= LARGEST_COPY && time(NULL) - file->status.st_mtime <= RECENT_S;
}

void binary_open_live(struct binary *binary, const struct binary_key *key)
{
    AUTO_CLOSE int fd = -1;
    AUTO_PTR(elf_file_close) struct elf_file *file = live_open_binary(key, &fd);
    if (!file || !wants_copy(file) || file->size > LARGEST_HEAP_COPY) {
        binary->live_file = STEAL(file);
        return;
    }
    AUTO_FREE void *image = xmalloc(file->size);
    struct elf_file *copy = NULL;
    if (pread(fd, image, file->size, 0) == (ssize_t)file->size)
        error_free(elf_file_from_memory(STEAL(image), file->size, file->path, &copy));
    binary->live_file = copy;
}

/* A large one is copied only once it is needed, and to a file, whose pages need not stay in memory.
 * write() fails where reading the mapping would fault. NULL if it has been overwritten already. */
static struct elf_file *take_live_file(struct binary *binary)
{
    AUTO_PTR(elf_file_close) struct elf_file *file = atomic_exchange(&binary->live_file, NULL);
    if (!file || !file->mapped || !wants_copy(file))
        return STEAL(file);
    const char *folder;
    AUTO_CLOSE int fd = file_open_temporary(&folder);
    if (fd < 0)
        fd = memfd_create("binary", MFD_CLOEXEC);
    int code = write_all(fd, file->data, file->size);
    if (code)
        return code == EFAULT ? NULL : STEAL(file);
    AUTO_PTR(elf_file_close) struct elf_file *copy = NULL;
    error_free(elf_file_from_fd(fd, file->path, &copy));
    if (!copy || copy->sections.count != file->sections.count ||
        (file->build_id.size && !build_id_equals(&copy->build_id, &file->build_id)))
        return NULL;
    copy->status = file->status;
    return STEAL(copy);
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
    struct elf_file *live = take_live_file(binary);
    if (live)
        return live;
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

static struct elf_file *open_debug_file(struct binary *binary, struct file_search *search,
                                        enum debug_need need)
{
    return search_debug_file(search, binary->elf, binary->path, need);
}

static bool file_address(struct binary *binary, uint64_t offset, uint64_t *address)
{
    return binary_elf(binary) && elf_file_offset_to_address(binary->elf, offset, address);
}

void elf_load_symbols(struct binary *binary)
{
    if (!binary_elf(binary))
        return;
    ONCE (&binary->functions_read)
        binary->functions =
            elf_functions_create(&(struct elf_function_files){.code = binary->elf,
                                                              .debug = binary_symbol_elf(binary),
                                                              .name = binary->name,
                                                              .is_vdso = binary->ops == &vdso_ops});
}

bool elf_find_function(struct binary *binary, uint64_t offset, struct symbol *function,
                       uint64_t *identity)
{
    elf_load_symbols(binary);
    uint64_t address;
    if (!binary_address(binary, offset, &address))
        return false;
    LOCK_SCOPE(&binary->lock);
    if (!elf_functions_find(binary->functions, address, function))
        return false;
    function->start += offset - address;
    function->end += offset - address;
    return true;
}

size_t elf_source_frames(struct binary *binary, uint64_t offset, struct source_frame *frames,
                         size_t capacity)
{
    uint64_t address;
    if (!binary_address(binary, offset, &address))
        return 0;
    ONCE (&binary->lines_opened) {
        struct file_search search = binary_file_search(binary);
        if (binary_debug_elf(binary))
            binary->lines =
                source_lines_create(binary->debug, binary_dwz_elf(binary), binary->path, &search);
        else
            binary->go = go_table_of(binary->elf);
    }
    if (binary->lines)
        return source_lines_find(binary->lines, address, frames, capacity);
    return go_table_line(&binary->go, address, frames);
}

struct cursor elf_code(struct binary *binary, uint64_t offset, size_t size)
{
    uint64_t address;
    return binary_address(binary, offset, &address) ? elf_file_bytes_at(binary->elf, address)
                                                    : cursor_over(NULL, 0, binary->path, 0);
}

static bool is_in_another_format(const struct binary *binary)
{
    char magic[SELFMAG];
    struct stat status;
    if (binary->key.build_id.size || !binary->origin->this_host ||
        stat(binary->path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    AUTO_CLOSE int fd = open(binary->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && read(fd, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) != 0;
}

static struct unnamed_cause file_cause(struct binary *binary)
{
    if (binary_elf(binary)) {
        const struct remedies *remedies = binary_remedies(binary);
        if (!binary_symbol_elf(binary) && !elf_file_section_of_type(binary->elf, SHT_SYMTAB))
            return (struct unnamed_cause){"stripped, and no debug file was found", remedies->names};
        return (struct unnamed_cause){"no symbol covers this code",
                                      remedies->uncovered
                                          ? remedies->uncovered
                                          : "do not strip its local symbols, and give assembly "
                                            "functions .type and .size directives"};
    }
    if (is_in_another_format(binary))
        return (struct unnamed_cause){"it is not an ELF file, so it has no symbols to read",
                                      "use the profiler of the runtime that loads it"};
    const struct build_id *id = &binary->key.build_id;
    const char *reason =
        binary->other_build ? "the file is now a different build" : "the file is missing";
    if (!id->size && binary->other_build)
        return (struct unnamed_cause){
            "it has no recorded build-id, and the file seems to be another",
            "if it is the same, pass --symfs /"};
    if (!id->size)
        return (struct unnamed_cause){reason,
                                      "pass --symfs with a folder that has the recorded one"};
    LOCK_SCOPE(&binary->lock);
    return (struct unnamed_cause){
        reason, arena_printf(&binary->arena, "give build %s to `sonde buildid-cache --add`",
                             build_id_text(id).text)};
}

static struct unnamed_cause vdso_cause(struct binary *binary)
{
    return (struct unnamed_cause){binary_elf(binary) ? "static code of the vDSO"
                                                     : "the recorded vDSO is not at hand",
                                  "install the debug package of the recorded kernel"};
}

#define USER_ELF_OPS                                                                               \
    .find_function = elf_find_function, .address = file_address,                                   \
    .source_frames = elf_source_frames, .code = elf_code, .open_debug = open_debug_file,           \
    .load_symbols = elf_load_symbols, .visit_files = export_elf_files

const struct binary_ops file_ops = {
    .traits = {.is_file = true, .relative_offsets = true},
    USER_ELF_OPS,
    .unnamed_cause = file_cause,
    .open_elf = open_file,
};

const struct binary_ops vdso_ops = {
    .traits = {.relative_offsets = true},
    USER_ELF_OPS,
    .unnamed_cause = vdso_cause,
    .open_elf = open_vdso,
};

#include "probe/image.h"

#include "base/proc.h"
#include "base/text.h"
#include "binary/dwarf/unwind_table.h"
#include "binary/kernel/running_kernel.h"
#include "binary/live_process.h"
#include "binary/search.h"
#include "probe/dwarf/line_padding.h"
#include "probe/dwarf/package.h"
#include "probe/fetch/btf_types.h"
#include "probe/sites/code_index.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/utsname.h>
#include <unistd.h>

static struct file_search search_for(struct probe_image *image)
{
    return (struct file_search){.symfs = image->options->symfs,
                                .verbose = image->options->verbose > 0,
                                .trail = &image->trail};
}

static struct error *check_machine(const struct elf_file *file)
{
    if (file->is_64 && !file->swap && file->arch != ARCH_OTHER)
        return NULL;
    return error_new("%s is not an x86-64 or arm64 file, and only those can be probed", file->path);
}

/* Takes the file, and the separate one with its DWARF, which may be NULL. */
static void adopt(struct probe_image *image, enum binary_kind kind, const char *path,
                  struct elf_file *file, struct elf_file *separate)
{
    image->catalog = catalog_create(&(struct catalog_options){.symfs = image->options->symfs,
                                                              .verbose = image->options->verbose});
    image->model = catalog_get(image->catalog, &(struct binary_key){.kind = kind, .path = path});
    binary_adopt_files(image->model, file, elf_file_has_dwarf(file) ? file : separate);
    image->elf = file;
    image->debug = binary_debug_elf(image->model);
    image->arch = file->arch;
    image->build_id = file->build_id;
    symbol_table_read(&image->symbols, image->model);
}

/* Resolves the path's links inside the process's root, which /proc/PID/root alone would not. */
static struct error *path_in_namespace(struct probe_image *image, const char *path,
                                       const char **inner)
{
    int pid = proc_live_thread(image->options->target_ns);
    const char *root_path = arena_printf(&image->arena, "/proc/%d/root", pid);
    AUTO_CLOSE int root = open(root_path, O_PATH | O_CLOEXEC);
    if (root < 0)
        return error_errno(errno, "cannot enter the mount namespace of process %d", pid);
    AUTO_CLOSE int file = live_open_in_root(root, path, 0);
    if (file < 0)
        return error_errno(errno, "cannot open %s in the mount namespace of process %d", path, pid);

    char file_link[PATH_MAX] = "", root_link[PATH_MAX] = "";
    if (readlink(arena_printf(&image->arena, "/proc/self/fd/%d", file), file_link, PATH_MAX - 1) <
            0 ||
        readlink(root_path, root_link, PATH_MAX - 1) < 0)
        return error_errno(errno, "cannot resolve %s in process %d", path, pid);
    const char *below_root = root_link[1] ? text_after(file_link, root_link) : NULL;
    *inner = arena_strdup(&image->arena, below_root ? below_root : file_link);
    image->path = arena_printf(&image->arena, "%s%s", root_path, *inner);
    return NULL;
}

static struct error *locate_program(struct probe_image *image, const char *path, const char **inner)
{
    if (image->options->target_ns)
        return path_in_namespace(image, path, inner);

    /* /proc/PID/root and its like must stay as they are: their text is another namespace's. */
    AUTO_FREE char *resolved = text_after(path, "/proc/") ? xstrdup(path) : realpath(path, NULL);
    int failure = errno;
    if (!resolved && image->options->symfs) {
        resolved =
            realpath(arena_printf(&image->arena, "%s/%s", image->options->symfs, path), NULL);
        *inner = path;
    }
    if (!resolved)
        return error_errno(failure, "cannot open %s", path);
    image->path = arena_strdup(&image->arena, resolved);
    *inner = *inner ? *inner : image->path;
    return NULL;
}

static struct elf_file *find_program_debug(struct probe_image *image, const struct elf_file *file,
                                           const char *inner)
{
    struct file_search search = search_for(image);
    const char *names[] = {inner, path_basename(inner),
                           arena_printf(&image->arena, "%s.debug", path_basename(inner))};
    for (size_t i = 0; search.symfs && i < COUNT_OF(names); i++) {
        AUTO_PTR(elf_file_close)
        struct elf_file *debug =
            search_try(&search, &file->build_id, "%s/%s", search.symfs, names[i]);
        if (debug && elf_file_has_dwarf(debug))
            return STEAL(debug);
    }
    struct elf_file *debug = search_debug_file(&search, file, inner, NEED_DWARF);
    if (debug || !image->options->target_ns)
        return debug;
    search.symfs =
        arena_printf(&image->arena, "/proc/%d/root", proc_live_thread(image->options->target_ns));
    return search_debug_file(&search, file, inner, NEED_DWARF);
}

static struct error *open_program(struct probe_image *image, const char *path)
{
    const char *inner = NULL;
    TRY(locate_program(image, path, &inner));
    image->name = image->path;
    AUTO_PTR(elf_file_close) struct elf_file *file = NULL;
    TRY(elf_file_open(image->path, &file));
    TRY(check_machine(file));
    if (file->type == ET_REL)
        return error_new("%s is an object file: link it, or name a kernel module with -m", path);
    if (!image->options->offline && file->arch != ARCH_HOST)
        return error_new("%s is for another architecture; only -D, -F, -L and -V can use it", path);
    struct elf_file *debug =
        elf_file_has_dwarf(file) ? NULL : find_program_debug(image, file, inner);
    adopt(image, BINARY_FILE, inner, STEAL(file), debug);
    return NULL;
}

static struct error *open_kernel(struct probe_image *image, const char *release)
{
    const char *vmlinux = image->options->vmlinux;
    struct file_search search = search_for(image);
    image->kind = IMAGE_KERNEL;
    image->name = vmlinux ? vmlinux : "the kernel";
    image->build_id = kernel_build_id();
    AUTO_PTR(elf_file_close) struct elf_file *file = NULL;
    if (vmlinux)
        TRY(elf_file_open(vmlinux, &file));
    else
        file = search_vmlinux(&search, release, &image->build_id);

    image->running = !vmlinux || build_id_equals(&file->build_id, &image->build_id);
    if (!image->running && !image->options->offline)
        return error_new("%s is not the running kernel (%s): its build-id differs\n"
                         "only -D, -F, -L and -V can use another kernel",
                         vmlinux, release);
    if (file)
        TRY(check_machine(file));
    /* A stripped file is of no use beside kallsyms, whose addresses are not its own. */
    if (image->running && !(file && elf_file_section_of_type(file, SHT_SYMTAB)))
        return symbol_table_read_kallsyms(&image->symbols, NULL);
    adopt(image, BINARY_KERNEL, image->name, STEAL(file), NULL);
    return NULL;
}

/* The name that the kernel knows a module by, which need not be its file's. */
static const char *declared_module_name(const struct elf_file *file)
{
    struct cursor entries = elf_file_read(file, ".modinfo");
    while (cursor_left(&entries)) {
        const char *name = text_after(cursor_string(&entries), "name=");
        if (name)
            return name;
    }
    return NULL;
}

static struct error *open_module(struct probe_image *image, const char *release)
{
    const char *given = image->options->module;
    AUTO_FREE char *name = kernel_module_name(given);
    bool by_path = strchr(given, '/') || strstr(given, ".ko");
    struct file_search search = search_for(image);
    AUTO_PTR(elf_file_close) struct elf_file *file = NULL;
    if (by_path) /* a search takes compressed files, and the plain way says what is wrong */
        file = search_try(&(struct file_search){0}, NULL, "%s", given);
    if (by_path && !file)
        TRY(elf_file_open(given, &file));
    const char *declared = by_path ? declared_module_name(file) : NULL;
    image->kind = IMAGE_MODULE;
    image->module = arena_strdup(&image->arena, declared ? declared : name);
    image->name = arena_printf(&image->arena, "module %s", image->module);

    struct build_id loaded = kernel_module_build_id(image->module);
    image->running = loaded.size && (!by_path || build_id_equals(&file->build_id, &loaded));
    if (loaded.size && !image->running && !image->options->offline)
        return error_new("%s is not the %s that is loaded: its build-id differs", given,
                         image->name);
    if (!by_path)
        file = search_module(&search, release, name, &loaded, NEED_DWARF);
    if (!file) {
        search.trail = NULL;
        file = search_module(&search, release, name, &loaded, NEED_SYMTAB);
    }
    if (!file) {
        image->build_id = loaded;
        TRY(symbol_table_read_kallsyms(&image->symbols, image->module));
        return image->symbols.count ? NULL
                                    : error_new("%s is not loaded, and kernel %s has no such file\n"
                                                "give the path of its .ko to -m",
                                                image->name, release);
    }
    TRY(check_machine(file));
    struct elf_file *debug = NULL;
    if (by_path && !elf_file_has_dwarf(file) && file->build_id.size)
        debug = search_module(&search, release, image->module, &file->build_id, NEED_DWARF);
    adopt(image, BINARY_MODULE, given, STEAL(file), debug);
    return NULL;
}

static struct error *open_any(const struct probe_options *options, const char *program,
                              struct probe_image **result)
{
    AUTO_PTR(image_close) struct probe_image *image = NEW(struct probe_image);
    image->options = options;
    image->arch = ARCH_HOST;
    struct utsname system;
    BUG_UNLESS(uname(&system) == 0);
    if (program)
        TRY(open_program(image, program));
    else
        TRY((options->module ? open_module : open_kernel)(image, system.release));
    *result = STEAL(image);
    return NULL;
}

struct error *image_open(const struct probe_options *options, struct probe_image **image)
{
    return open_any(options, options->exec, image);
}

struct error *image_open_program(const struct probe_options *options, const char *path,
                                 struct probe_image **image)
{
    return open_any(options, path, image);
}

void image_close(struct probe_image *image)
{
    btf_types_close(image->btf);
    code_index_destroy(image->code_index);
    libdw_handle_close(image->libdw);
    package_close(image->package);
    symbol_table_deinit(&image->symbols);
    catalog_destroy(image->catalog);
    VEC_FREE(&image->units);
    out_deinit(&image->trail);
    arena_deinit(&image->arena);
    free(image);
}

Dwarf *image_dwarf(struct probe_image *image)
{
    if (!image->libdw_tried && image->debug) {
        image->dwz = binary_dwz_elf(image->model);
        AUTO_PTR(error_free)
        struct error *error = libdw_handle_open(image->debug, image->dwz, &image->libdw);
        if (error)
            IMAGE_NOTICE(image, "%s", error->message);
        else if (image->kind == IMAGE_USER)
            line_padding_replace(image);
    }
    image->libdw_tried = true;
    return image->libdw ? image->libdw->dwarf : NULL;
}

struct error *image_lacks_dwarf(struct probe_image *image, const char *what)
{
    struct error *error =
        error_new("%s has no debug information, which %s needs", image->name, what);
    error->code = ENOPKG;
    if (image->trail.length)
        error = error_hint(error, "it was sought in:\n%.*s", (int)image->trail.length - 1,
                           out_peek(&image->trail));
    if (image->kind == IMAGE_USER)
        return error_hint(error, "rebuild it with -g, or install its debug package (NAME-dbgsym or "
                                 "NAME-dbg on Debian, NAME-debuginfo on Fedora)");
    return error_hint(error,
                      "install the kernel's debug package (linux-image-$(uname -r)-dbg on Debian, "
                      "kernel-debuginfo on Fedora), or give the file's path to %s",
                      image->kind == IMAGE_KERNEL ? "--vmlinux" : "-m");
}

Dwarf_Frame *image_unwind_row(struct probe_image *image, uint64_t address)
{
    return image->model ? unwind_table_frame(binary_unwind_table(image->model), address) : NULL;
}

struct cursor image_bytes(const struct probe_image *image, uint64_t address)
{
    if (!image->elf)
        return cursor_over(NULL, 0, image->name, 0);
    const struct elf_section *section = elf_file_section_at(image->elf, address);
    if (!section || !section->data)
        return elf_file_bytes_at(image->elf, address);
    uint64_t skipped = address - section->address;
    return cursor_over(section->data + skipped, section->size - skipped, image->name, address);
}

bool image_is_code(const struct probe_image *image, uint64_t address)
{
    const struct elf_section *section = elf_file_section_at(image->elf, address);
    return section && (section->flags & SHF_EXECINSTR);
}

/* A module's sections move apart when it is loaded, so the anchor must be in the same one. */
static const struct symbol_entry *module_anchor(struct probe_image *image,
                                                const struct symbol_entry *symbol)
{
    const struct elf_section *section =
        image->elf ? elf_file_section_at(image->elf, symbol->address) : NULL;
    while (symbol && !symbol_table_is_unique(&image->symbols, symbol)) {
        const struct symbol_entry *before = NULL;
        VEC_FOREACH (other, &image->symbols) {
            if (other->kind == symbol->kind && other->address < symbol->address &&
                (!section || other->address >= section->address) &&
                (!before || other->address > before->address))
                before = other;
        }
        symbol = before;
    }
    return symbol;
}

const char *image_kernel_address(struct probe_image *image, const struct symbol_entry *symbol,
                                 uint64_t address)
{
    const struct symbol_entry *anchor = symbol;
    if (image->kind == IMAGE_MODULE) {
        anchor = module_anchor(image, symbol);
    } else if (!symbol || !symbol_table_is_unique(&image->symbols, symbol) ||
               /* A module may reuse the name, and not every kernel knows its variables' names. */
               (image->running && image->elf)) {
        anchor = image_symbol_named(image, image->arch == ARCH_X86_64 ? "_text" : "_stext");
    }
    if (!anchor || address - anchor->address > UINT32_MAX)
        return NULL;
    return arena_printf(&image->arena, "%s+%" PRIu64, anchor->name, address - anchor->address);
}

bool image_kernel_lists_variables(struct probe_image *image)
{
    if (!image->running && image->options->offline)
        return true;
    if (!image->kallsyms_tried) {
        AUTO_FREE char *text = NULL;
        error_free(file_read("/proc/kallsyms", &text, NULL));
        image->lists_variables = !text || strstr(text, " init_task\n");
    }
    image->kallsyms_tried = true;
    return image->lists_variables;
}

#include "probe/image.h"

#include "base/text.h"
#include "binary/kernel/running_kernel.h"
#include "binary/search.h"
#include "probe/fetch/btf_types.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

static struct file_search search_for(struct probe_image *image)
{
    return (struct file_search){.symfs = image->options->symfs,
                                .verbose = image->options->verbose > 0,
                                .trail = &image->trail};
}

static struct error *adopt_binary(struct probe_image *image)
{
    const struct elf_file *file = image->binary;
    if (!file->is_64 || file->swap || (file->machine != EM_X86_64 && file->machine != EM_AARCH64))
        return error_new("%s is not an x86-64 or arm64 file, and only those can be probed",
                         file->path);
    image->arch = file->machine == EM_X86_64 ? ARCH_X86_64 : ARCH_AARCH64;
    image->build_id = file->build_id;
    if (elf_file_has_dwarf(file))
        image->debug = image->binary;
    return NULL;
}

static void add_file_symbols(struct probe_image *image)
{
    image_add_symbols(image, image->binary, SHT_SYMTAB);
    if (!image->symbols.count && image->debug)
        image_add_symbols(image, image->debug, SHT_SYMTAB);
    if (!image->symbols.count) {
        struct file_search search = {0};
        image->minidebuginfo = search_minidebuginfo(&search, image->binary);
        if (image->minidebuginfo)
            image_add_symbols(image, image->minidebuginfo, SHT_SYMTAB);
    }
    image_add_symbols(image, image->binary, SHT_DYNSYM);
}

/* Resolves the path's links inside the process's root, which /proc/PID/root alone would not. */
static struct error *path_in_namespace(struct probe_image *image, const char *path,
                                       const char **inner)
{
    int pid = image->options->target_ns;
    const char *root_path = arena_printf(&image->arena, "/proc/%d/root", pid);
    AUTO_CLOSE int root = open(root_path, O_PATH | O_CLOEXEC);
    if (root < 0)
        return error_errno(errno, "cannot enter the mount namespace of process %d", pid);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    AUTO_CLOSE int file = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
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

static void find_program_debug(struct probe_image *image, const char *inner)
{
    struct file_search search = search_for(image);
    const char *names[] = {inner, path_basename(inner),
                           arena_printf(&image->arena, "%s.debug", path_basename(inner))};
    for (size_t i = 0; search.symfs && !image->debug && i < COUNT_OF(names); i++) {
        image->debug = search_try(&search, &image->build_id, "%s/%s", search.symfs, names[i]);
        if (image->debug && !elf_file_has_dwarf(image->debug))
            elf_file_close(STEAL(image->debug));
    }
    if (!image->debug)
        image->debug =
            search_debug_file(&search, image->binary, inner, &image->build_id, NEED_DWARF);
    if (!image->debug && image->options->target_ns) {
        struct file_search inside = search;
        inside.symfs = arena_printf(&image->arena, "/proc/%d/root", image->options->target_ns);
        image->debug =
            search_debug_file(&inside, image->binary, inner, &image->build_id, NEED_DWARF);
    }
    if (!image->debug && !elf_file_section_of_type(image->binary, SHT_SYMTAB)) {
        search.trail = NULL;
        image->debug =
            search_debug_file(&search, image->binary, inner, &image->build_id, NEED_SYMTAB);
    }
}

static struct error *open_program(struct probe_image *image, const char *path)
{
    const char *inner = NULL;
    TRY(locate_program(image, path, &inner));
    image->name = image->path;
    TRY(elf_file_open(image->path, &image->binary));
    TRY(adopt_binary(image));
    if (image->binary->type == ET_REL)
        return error_new("%s is an object file: link it, or name a kernel module with -m", path);
    if (!image->options->offline && image->arch != ARCH_HOST)
        return error_new("%s is for another architecture; only -D, -F, -L and -V can use it", path);
    if (!image->debug)
        find_program_debug(image, inner);
    add_file_symbols(image);
    return NULL;
}

static struct error *open_kernel(struct probe_image *image, const char *release)
{
    const char *vmlinux = image->options->vmlinux;
    struct build_id running = kernel_build_id();
    struct file_search search = search_for(image);
    image->kind = IMAGE_KERNEL;
    image->name = vmlinux ? vmlinux : "the kernel";
    if (vmlinux)
        TRY(elf_file_open(vmlinux, &image->binary));
    else
        image->binary = search_vmlinux(&search, release, &running);

    image->running = !vmlinux || build_id_equals(&image->binary->build_id, &running);
    if (!image->running && !image->options->offline)
        return error_new("%s is not the running kernel (%s): its build-id differs\n"
                         "only -D, -F, -L and -V can use another kernel",
                         vmlinux, release);
    if (image->binary) {
        TRY(adopt_binary(image));
        add_file_symbols(image);
    }
    if (image->symbols.count || !image->running)
        return NULL;
    if (image->binary)
        elf_file_close(STEAL(image->binary)); /* its addresses are not those of kallsyms */
    image->debug = NULL;
    image->build_id = running;
    return image_add_kallsyms(image);
}

/* The name that the kernel knows a module by, which need not be its file's. */
static const char *declared_module_name(const struct elf_file *file)
{
    struct cursor entries = elf_file_contents(file, elf_file_section(file, ".modinfo"));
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
    if (by_path) /* a search takes compressed files, and the plain way says what is wrong */
        image->binary = search_try(&(struct file_search){0}, NULL, "%s", given);
    if (by_path && !image->binary)
        TRY(elf_file_open(given, &image->binary));
    const char *declared = by_path ? declared_module_name(image->binary) : NULL;
    image->kind = IMAGE_MODULE;
    image->module = arena_strdup(&image->arena, declared ? declared : name);
    image->name = arena_printf(&image->arena, "module %s", image->module);

    struct build_id loaded = kernel_module_build_id(image->module);
    image->running =
        loaded.size && (!by_path || build_id_equals(&image->binary->build_id, &loaded));
    if (loaded.size && !image->running && !image->options->offline)
        return error_new("%s is not the %s that is loaded: its build-id differs", given,
                         image->name);
    if (!by_path)
        image->binary = search_module(&search, release, name, &loaded, NEED_DWARF);
    if (!image->binary) {
        search.trail = NULL;
        image->binary = search_module(&search, release, name, &loaded, NEED_SYMTAB);
    }
    if (!image->binary) {
        image->build_id = loaded;
        TRY(image_add_kallsyms(image));
        return image->symbols.count ? NULL
                                    : error_new("%s is not loaded, and kernel %s has no such file\n"
                                                "give the path of its .ko to -m",
                                                image->name, release);
    }
    TRY(adopt_binary(image));
    if (by_path && !image->debug && image->build_id.size)
        image->debug = search_module(&search, release, image->module, &image->build_id, NEED_DWARF);
    add_file_symbols(image);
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
    TRY(program           ? open_program(image, program)
        : options->module ? open_module(image, system.release)
                          : open_kernel(image, system.release));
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
    dwarf_cfi_end(image->eh_frame);
    elf_end(image->eh_frame_elf);
    if (image->libdw)
        libdw_handle_close(image->libdw);
    struct elf_file *files[] = {image->debug == image->binary ? NULL : image->debug, image->binary,
                                image->dwz, image->minidebuginfo};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i])
            elf_file_close(files[i]);
    free(image->kallsyms);
    free(image->by_address);
    map_deinit(&image->by_name);
    VEC_FREE(&image->units);
    VEC_FREE(&image->symbols);
    out_deinit(&image->trail);
    arena_deinit(&image->arena);
    free(image);
}

Dwarf *image_dwarf(struct probe_image *image)
{
    if (!image->libdw_tried && image->debug && elf_file_has_dwarf(image->debug)) {
        struct file_search search = search_for(image);
        image->dwz = search_dwz_file(&search, image->debug);
        AUTO_PTR(error_free)
        struct error *error = libdw_handle_open(image->debug, image->dwz, &image->libdw);
        if (error)
            IMAGE_NOTICE(image, "%s", error->message);
    }
    image->libdw_tried = true;
    return image->libdw ? image->libdw->dwarf : NULL;
}

struct error *image_lacks_dwarf(struct probe_image *image, const char *what)
{
    struct error *error =
        error_new("%s has no debug information, which %s needs", image->name, what);
    if (image->trail.length)
        error = error_hint(error, "it was sought in:\n%.*s", (int)image->trail.length - 1,
                           out_peek(&image->trail));
    if (image->kind == IMAGE_USER)
        return error_hint(error, "rebuild it with -g, or install its debug package (NAME-dbgsym or "
                                 "NAME-dbg on Debian, NAME-debuginfo on Fedora)");
    return error_hint(error,
                      "install the kernel's debug package (linux-image-$(uname -r)-dbg on Debian, "
                      "kernel-debuginfo on Fedora), or give the file's path to %s",
                      image->kind == IMAGE_KERNEL ? "-k" : "-m");
}

Dwarf_Frame *image_unwind_row(struct probe_image *image, uint64_t address)
{
    if (!image->eh_frame_elf && image->kind == IMAGE_USER) {
        elf_version(EV_CURRENT);
        image->eh_frame_elf = elf_memory((char *)image->binary->data, image->binary->size);
        image->eh_frame = dwarf_getcfi_elf(image->eh_frame_elf);
    }
    Dwarf_Frame *row = NULL;
    if (dwarf_cfi_addrframe(image->eh_frame, address, &row) == 0 ||
        dwarf_cfi_addrframe(dwarf_getcfi(image_dwarf(image)), address, &row) == 0)
        return row;
    return NULL;
}

struct cursor image_bytes(const struct probe_image *image, uint64_t address)
{
    if (!image->binary)
        return cursor_over(NULL, 0, image->name, 0);
    const struct elf_section *section = elf_file_section_at(image->binary, address);
    if (!section || !section->data)
        return elf_file_bytes_at(image->binary, address);
    uint64_t skipped = address - section->address;
    return cursor_over(section->data + skipped, section->size - skipped, image->name, address);
}

bool image_is_code(const struct probe_image *image, uint64_t address)
{
    const struct elf_section *section = elf_file_section_at(image->binary, address);
    return section && (section->flags & SHF_EXECINSTR);
}

/* The kernel and its modules. KASLR moves them at each boot, so a kallsyms or a vmlinux is lined up
 * with the recording by the reference symbol, and a module by its start. */
#include "base/clock.h"
#include "base/text.h"
#include "binary/cache/cache.h"
#include "binary/elf/elf_symbols.h"
#include "binary/internal.h"
#include "binary/kernel/kallsyms.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    RUNNING,
    GIVEN
};

bool kernel_is_running(const struct binary *binary)
{
    const struct catalog_origin *origin = binary->origin;
    const struct binary *kernel = origin->kernel;
    const struct build_id *id = kernel ? &kernel->key.build_id : &origin->facts.kernel_build_id;
    if (origin->facts.live)
        return true;
    struct build_id running = kernel_build_id();
    if (id->size && running.size)
        return build_id_equals(id, &running);
    struct utsname host;
    return origin->this_host && origin->facts.kernel_release && uname(&host) == 0 &&
           text_equals(origin->facts.kernel_release, host.release);
}

bool binary_is_of_this_boot(const struct binary *binary)
{
    const struct catalog_origin *origin = binary->origin;
    int64_t booted = (int64_t)((clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME)) / NS_PER_S);
    return origin->this_host && (!origin->facts.finished || origin->facts.finished >= booted);
}

static struct kallsyms *read_kallsyms(const struct binary *binary, const char *path)
{
    char *text = NULL;
    AUTO_PTR(error_free) struct error *error = path ? file_read(path, &text, NULL) : NULL;
    struct kallsyms *kallsyms = text ? kallsyms_create(text) : NULL;
    if (path && binary->catalog->options.verbose > 0)
        notice("looking at %s: %s", path,
               kallsyms ? "found"
               : error  ? error->message
                        : "no addresses");
    return kallsyms;
}

static struct kallsyms *shared_kallsyms(const struct binary *binary, int which)
{
    struct catalog *catalog = binary->catalog;
    ONCE (&catalog->kallsyms_read[which])
        catalog->kallsyms_tables[which] =
            read_kallsyms(binary, which == GIVEN ? catalog->options.kallsyms : "/proc/kallsyms");
    return catalog->kallsyms_tables[which];
}

static bool has_reference(const struct binary *kernel)
{
    return kernel->key.reference_symbol && kernel->key.reference_address;
}

static struct kallsyms *cached_kallsyms(struct binary *kernel, bool in_perf)
{
    AUTO_FREE char *path =
        (in_perf ? cache_find_in_perf : cache_find)(&kernel->key.build_id, CACHE_KALLSYMS);
    kernel->kernel.own_kallsyms = read_kallsyms(kernel, path);
    LOCK_SCOPE(&kernel->lock);
    if (kernel->kernel.own_kallsyms)
        kernel->kernel.kallsyms_path = arena_strdup(&kernel->arena, path);
    return kernel->kernel.own_kallsyms;
}

static struct kallsyms *choose_kallsyms(struct binary *kernel)
{
    const struct catalog_options *options = &kernel->catalog->options;
    kernel->kernel.kallsyms_path = options->kallsyms ? options->kallsyms : "/proc/kallsyms";
    if (options->kallsyms)
        return shared_kallsyms(kernel, GIVEN);
    if (options->vmlinux && binary_elf(kernel))
        return NULL;
    /* A copy is read ten times faster than /proc/kallsyms. */
    if (has_reference(kernel) && (cached_kallsyms(kernel, false) || cached_kallsyms(kernel, true)))
        return kernel->kernel.own_kallsyms;
    return kernel_is_running(kernel) && (has_reference(kernel) || binary_is_of_this_boot(kernel))
               ? shared_kallsyms(kernel, RUNNING)
               : NULL;
}

static void read_kernel(struct binary *kernel)
{
    struct kernel_state *state = &kernel->kernel;
    state->kallsyms = choose_kallsyms(kernel);
    uint64_t listed = state->kallsyms && has_reference(kernel)
                          ? kallsyms_address_of(state->kallsyms, kernel->key.reference_symbol)
                          : 0;
    state->shift = listed ? kernel->key.reference_address - listed : 0;
}

/* A listing of another boot, or from before a reload, may hold another build of the module. */
static void read_module(struct binary *module)
{
    struct binary *kernel = module->origin->kernel;
    AUTO_FREE char *name = kernel_module_name(module->path);
    struct build_id loaded =
        kernel_is_running(module) ? kernel_module_build_id(name) : (struct build_id){0};
    bool is_loaded = build_id_equals(&loaded, &module->key.build_id);
    bool unchecked = !module->key.build_id.size || !loaded.size;

    struct kallsyms *kallsyms =
        kernel && kernel_read_kallsyms(kernel) ? kernel->kernel.kallsyms : NULL;
    uint64_t start = kallsyms ? kallsyms_module_start(kallsyms, name) : 0;
    bool in_place = start == module->key.start && (is_loaded || unchecked);
    if (!in_place && !module->catalog->options.kallsyms && kernel_is_running(module)) {
        kallsyms = shared_kallsyms(module, RUNNING);
        start = kallsyms ? kallsyms_module_start(kallsyms, name) : 0;
        in_place = start - module->key.start < module->key.end - module->key.start && unchecked;
    }
    if (start && (in_place || is_loaded || module->catalog->options.kallsyms)) {
        module->kernel.kallsyms = kallsyms;
        module->kernel.shift = in_place ? 0 : module->key.start - start;
    }
}

bool kernel_read_kallsyms(struct binary *binary)
{
    ONCE (&binary->kernel.read)
        (binary->key.kind == BINARY_KERNEL ? read_kernel : read_module)(binary);
    return binary->kernel.kallsyms;
}

bool kernel_find_in_kallsyms(struct binary *binary, uint64_t offset, struct symbol *function)
{
    const struct kernel_state *state = &binary->kernel;
    const char *module = NULL;
    bool found = kallsyms_find(state->kallsyms, offset - state->shift, function, &module);
    function->start += state->shift;
    function->end += state->shift;
    if (binary->key.kind == BINARY_KERNEL && !state->own_kallsyms)
        return found && (!module || !state->shift);
    if (binary->key.kind == BINARY_KERNEL) {
        /* What lies outside the kernel's image did not move with it, so a copy cannot tell. */
        if (found && !module)
            return true;
        const struct kallsyms *running = kernel_is_running(binary) && binary_is_of_this_boot(binary)
                                             ? shared_kallsyms(binary, RUNNING)
                                             : NULL;
        return running && kallsyms_find(running, offset, function, &module);
    }
    if (!found)
        return false;
    AUTO_FREE char *name = kernel_module_name(binary->path);
    return module && text_equals(module, name);
}

static struct elf_file *open_vmlinux(struct binary *kernel, struct file_search *search)
{
    const char *given = kernel->catalog->options.vmlinux;
    struct build_id id = kernel->key.build_id;
    if (!id.size && kernel_is_running(kernel))
        id = kernel_build_id();
    AUTO_PTR(elf_file_close)
    struct elf_file *file = given
                                ? search_try(search, &id, "%s", given)
                                : search_vmlinux(search, kernel->origin->facts.kernel_release, &id);
    if (given && !file)
        notice("not using %s: it is not the recorded kernel, whose build-id is %s", given,
               build_id_text(&id).text);
    struct elf_symbol reference;
    if (file && has_reference(kernel) &&
        elf_symbol_named(file, kernel->key.reference_symbol, &reference))
        kernel->shift = kernel->key.reference_address - reference.address;
    else if (!given)
        return NULL; /* where KASLR put it is not known */
    return STEAL(file);
}

struct elf_file *kernel_open_elf(struct binary *binary, struct file_search *search)
{
    if (binary->key.kind == BINARY_KERNEL)
        return open_vmlinux(binary, search);
    binary->shift = binary->key.start;
    AUTO_FREE char *name = kernel_module_name(binary->path);
    struct build_id id = binary->key.build_id;
    if (!id.size && kernel_is_running(binary))
        id = kernel_module_build_id(name);
    struct elf_file *file = *binary->path == '/' ? search_binary(search, binary->path, &id) : NULL;
    return file ? file
                : search_module(search, binary->origin->facts.kernel_release, name, &id,
                                NEED_SYMTAB);
}

struct cursor kernel_code_in_core(struct binary *binary, uint64_t offset, size_t size)
{
    enum {
        HEADERS_SIZE = 64 << 10,
        LARGEST_READ = 16 << 20
    };
    struct cursor nothing = cursor_over(NULL, 0, binary->path, 0);
    if (!kernel_is_running(binary) || !binary_is_of_this_boot(binary) || size > LARGEST_READ)
        return nothing;
    AUTO_CLOSE int fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
    ONCE (&binary->kernel.core_opened) {
        AUTO_FREE void *headers = xmalloc(HEADERS_SIZE);
        if (fd >= 0 && read(fd, headers, HEADERS_SIZE) == HEADERS_SIZE)
            error_free(elf_file_from_memory(STEAL(headers), HEADERS_SIZE, "/proc/kcore",
                                            &binary->kernel.core));
    }
    uint64_t place;
    if (!binary->kernel.core || !elf_file_address_to_offset(binary->kernel.core, offset, &place))
        return nothing;
    LOCK_SCOPE(&binary->lock);
    void *code = arena_alloc(&binary->arena, size);
    ssize_t got = pread(fd, code, size, (off_t)place);
    return got > 0 ? cursor_over(code, (size_t)got, "/proc/kcore", place) : nothing;
}

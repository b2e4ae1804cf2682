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

static bool is_of_this_boot(const struct binary *binary)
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
    const char *fault = error ? error->message : "no addresses";
    if (path && binary->catalog->options.verbose > 0)
        notice("looking at %s: %s", path, kallsyms ? "found" : fault);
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
    return kernel_is_running(kernel) && (has_reference(kernel) || is_of_this_boot(kernel))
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
    const char *name = module->kernel.module;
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
        (binary->kernel.module ? read_module : read_kernel)(binary);
    return binary->kernel.kallsyms;
}

static void load_symbols(struct binary *binary)
{
    if (!kernel_read_kallsyms(binary))
        elf_load_symbols(binary);
}

static bool find_function(struct binary *binary, uint64_t offset, struct symbol *function,
                          uint64_t *identity)
{
    if (!kernel_read_kallsyms(binary))
        return elf_find_function(binary, offset, function, identity);
    const struct kernel_state *state = &binary->kernel;
    const char *module = NULL;
    bool found = kallsyms_find(state->kallsyms, offset - state->shift, function, &module);
    function->start += state->shift;
    function->end += state->shift;
    if (state->module)
        return found && module && text_equals(module, state->module);
    if (!state->own_kallsyms)
        return found && (!module || !state->shift);
    /* What lies outside the kernel's image did not move with it, so a copy cannot tell. */
    if (found && !module)
        return true;
    const struct kallsyms *running = kernel_is_running(binary) && is_of_this_boot(binary)
                                         ? shared_kallsyms(binary, RUNNING)
                                         : NULL;
    return running && kallsyms_find(running, offset, function, &module);
}

/* A BPF program, if it has a place of its own. */
static bool find_bpf_program(struct binary *binary, uint64_t offset, struct symbol *function,
                             uint64_t *identity)
{
    const struct binary_key *key = &binary->key;
    *function = (struct symbol){.start = key->start, .end = key->end, .raw_name = key->path};
    return names_number_of(key);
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

static struct elf_file *open_module(struct binary *binary, struct file_search *search)
{
    binary->shift = binary->key.start;
    const char *name = binary->kernel.module;
    struct build_id id = binary->key.build_id;
    if (!id.size && kernel_is_running(binary))
        id = kernel_module_build_id(name);
    struct elf_file *file = *binary->path == '/' ? search_binary(search, binary->path, &id) : NULL;
    return file ? file
                : search_module(search, binary->origin->facts.kernel_release, name, &id,
                                NEED_SYMTAB);
}

static struct elf_file *open_module_debug(struct binary *module, struct file_search *search,
                                          enum debug_need need)
{
    return search_module(search, module->origin->facts.kernel_release, module->path,
                         &module->elf->build_id, need);
}

static bool shifted_address(struct binary *binary, uint64_t offset, uint64_t *address)
{
    if (!binary_elf(binary))
        return false;
    *address = offset - binary->shift;
    return true;
}

static struct cursor code_in_file_or_core(struct binary *binary, uint64_t offset, size_t size)
{
    enum {
        HEADERS_SIZE = 64 << 10,
        LARGEST_READ = 16 << 20
    };
    struct cursor in_file = elf_code(binary, offset, size);
    if (cursor_left(&in_file) || !kernel_is_running(binary) || !is_of_this_boot(binary) ||
        size > LARGEST_READ)
        return in_file;
    AUTO_CLOSE int fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
    ONCE (&binary->kernel.core_opened) {
        AUTO_FREE void *headers = xmalloc(HEADERS_SIZE);
        if (fd >= 0 && read(fd, headers, HEADERS_SIZE) == HEADERS_SIZE)
            error_free(elf_file_from_memory(STEAL(headers), HEADERS_SIZE, "/proc/kcore",
                                            &binary->kernel.core));
    }
    uint64_t place;
    if (!binary->kernel.core || !elf_file_address_to_offset(binary->kernel.core, offset, &place))
        return in_file;
    LOCK_SCOPE(&binary->lock);
    void *code = arena_alloc(&binary->arena, size);
    ssize_t got = pread(fd, code, size, (off_t)place);
    return got > 0 ? cursor_over(code, (size_t)got, "/proc/kcore", place) : in_file;
}

static struct unnamed_cause kernel_cause(struct binary *binary)
{
    if (kernel_read_kallsyms(binary) || binary_elf(binary))
        return (struct unnamed_cause){"code outside the kernel's symbols, such as BPF programs",
                                      "record as root, without --no-bpf-event"};
    if (kernel_is_running(binary))
        return (struct unnamed_cause){"kernel addresses are hidden by kernel.kptr_restrict",
                                      "record with kernel.kptr_restrict=0"};
    return (struct unnamed_cause){"the recorded kernel is not the running one",
                                  binary->kernel.module
                                      ? "pass its --kallsyms, or install its modules"
                                      : "pass its --kallsyms or --vmlinux, or use `sonde archive`"};
}

static struct unnamed_cause opaque_cause(struct binary *binary)
{
    return (struct unnamed_cause){"code that belongs to no file", "none is needed"};
}

static const char *visit_kernel_files(struct binary *kernel, struct file_export *visit)
{
    bool has_listing = false;
    if (binary_cache_id(kernel)->size && kernel_read_kallsyms(kernel)) {
        /* A copy from another boot has the modules in the wrong places. */
        bool is_current = kernel->kernel.own_kallsyms && kernel_is_running(kernel) &&
                          is_of_this_boot(kernel) && kernel_symbol_address("_stext");
        has_listing = export_text(visit, kernel, CACHE_KALLSYMS,
                                  is_current ? "/proc/kallsyms" : kernel->kernel.kallsyms_path);
    }
    const char *lack = export_elf_files(kernel, visit);
    return has_listing ? NULL : lack;
}

static void init_kernel(struct binary *kernel)
{
    if (!kernel->key.build_id.size)
        kernel->key.build_id = kernel->origin->facts.kernel_build_id;
    if (!kernel->origin->kernel)
        kernel->origin->kernel = kernel;
}

static void init_module(struct binary *module)
{
    AUTO_FREE char *name = kernel_module_name(module->path);
    module->kernel.module = arena_strdup(&module->arena, name);
    if (*module->path != '[')
        module->name = arena_printf(&module->arena, "[%s]", name);
}

static void deinit(struct binary *binary)
{
    kallsyms_destroy(binary->kernel.own_kallsyms);
    elf_file_close(binary->kernel.core);
}

static const char lacks_code[] =
    "the kernel's code is not at hand: install its debug package, or give --vmlinux";

#define KERNEL_CODE_OPS                                                                            \
    .traits = {.in_kernel = true}, .lacks_code = lacks_code, .find_function = find_function,       \
    .address = shifted_address, .source_frames = elf_source_frames, .code = code_in_file_or_core,  \
    .unnamed_cause = kernel_cause, .deinit = deinit, .load_symbols = load_symbols

const struct binary_ops kernel_ops = {
    KERNEL_CODE_OPS,
    .init = init_kernel,
    .open_elf = open_vmlinux,
    .visit_files = visit_kernel_files,
};

const struct binary_ops module_ops = {
    KERNEL_CODE_OPS,
    .init = init_module,
    .open_elf = open_module,
    .open_debug = open_module_debug,
    .visit_files = export_elf_files,
};

/* The only code that such a mapping can hold is what the kernel generates. */
const struct binary_ops opaque_ops = {
    .traits = {.name_only = true},
    .find_function = find_bpf_program,
    .address = shifted_address,
    .source_frames = elf_source_frames,
    .code = code_in_file_or_core,
    .unnamed_cause = opaque_cause,
    .deinit = deinit,
};

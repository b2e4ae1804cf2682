#include "capture/bpf/ebpf_object.h"

#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_PID_NAMESPACE 0xEFFFFFFC /* its inode */

struct map_insertion {
    int outer, inner;
    uint32_t index;
    pthread_t thread;
    bool has_thread;
    int failure; /* an errno */
};

/* Before Linux 5.11, maps and programs count as locked memory, of which the default is 64 KB. */
static void raise_locked_memory_limit(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    if (setrlimit(RLIMIT_MEMLOCK, &limit) == 0 || getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_MEMLOCK, &limit);
}

/* Reading the kernel's types takes a while, so the usual refusal is met before that. */
struct error *ebpf_check_permission(void)
{
    raise_locked_memory_limit();
    static const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                              {.code = BPF_JMP | BPF_EXIT}};
    int fd = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "", nothing, COUNT_OF(nothing), NULL);
    if (fd < 0)
        return errno == EPERM ? error_new("loading eBPF needs root, or CAP_BPF and CAP_PERFMON")
                              : error_errno(errno, "this kernel loads no eBPF for perf events");
    close(fd);
    return NULL;
}

uint64_t ebpf_program_misses(int fd)
{
    struct bpf_prog_info info;
    uint32_t size = sizeof info;
    memset(&info, 0, size);
    return fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0 ? info.recursion_misses : 0;
}

struct error *ebpf_object_init(struct ebpf_object *object, const void *image, size_t size)
{
    const char *choice = getenv("SONDE_STACKS");
    if (!choice || !text_equals(choice, "debug"))
        libbpf_set_print(NULL);
    TRY(ebpf_check_permission());
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "sonde");
    object->libbpf = bpf_object__open_mem(image, size, &options);
    return object->libbpf ? NULL : error_errno(errno, "cannot open the eBPF program");
}

void ebpf_object_deinit(struct ebpf_object *object)
{
    VEC_FOREACH (link, &object->links)
        bpf_link__destroy(*link);
    VEC_FREE(&object->links);
    error_free(ebpf_object_await_maps(object));
    bpf_object__close(object->libbpf);
}

static struct bpf_program *program_named(const struct ebpf_object *object, const char *name)
{
    return bpf_object__find_program_by_name(object->libbpf, name);
}

static struct bpf_map *map_named(const struct ebpf_object *object, const char *name)
{
    return bpf_object__find_map_by_name(object->libbpf, name);
}

void ebpf_object_want(struct ebpf_object *object, const char *program, bool wanted)
{
    bpf_program__set_autoload(program_named(object, program), wanted);
}

void ebpf_object_resize(struct ebpf_object *object, const char *map, uint32_t entries)
{
    bpf_map__set_max_entries(map_named(object, map), entries);
}

void ebpf_object_define(struct ebpf_object *object, const char *section, uint32_t value)
{
    BUG_UNLESS(bpf_map__set_initial_value(map_named(object, section), &value, sizeof value) == 0);
}

struct error *ebpf_object_use_map(struct ebpf_object *object, const char *map, int fd)
{
    if (bpf_map__reuse_fd(map_named(object, map), fd) != 0)
        return error_errno(errno, "cannot share the eBPF map '%s'", map);
    return NULL;
}

struct error *ebpf_object_load(struct ebpf_object *object, const char *least_kernel)
{
    if (bpf_object__load(object->libbpf) == 0)
        return NULL;
    return error_errno(errno, "the kernel refused the eBPF program, which needs Linux %s or later",
                       least_kernel);
}

int ebpf_object_program(const struct ebpf_object *object, const char *program)
{
    return bpf_program__fd(program_named(object, program));
}

int ebpf_object_map(const struct ebpf_object *object, const char *map)
{
    return bpf_map__fd(map_named(object, map));
}

struct error *ebpf_object_set(const struct ebpf_object *object, const char *map, const void *key,
                              const void *value)
{
    if (bpf_map_update_elem(ebpf_object_map(object, map), key, value, BPF_ANY) != 0)
        return error_errno(errno, "cannot fill the eBPF map '%s'", map);
    return NULL;
}

static void *insert_map(void *argument)
{
    struct map_insertion *insertion = argument;
    if (bpf_map_update_elem(insertion->outer, &insertion->index, &insertion->inner, BPF_ANY) != 0)
        insertion->failure = errno;
    close_at(&insertion->inner);
    return NULL;
}

/* After each update the kernel waits for an RCU grace period, some 20 ms. Threads share one. */
void ebpf_object_insert_map(struct ebpf_object *object, const char *map, uint32_t index, int fd)
{
    struct map_insertion *insertion = NEW(struct map_insertion);
    *insertion = (struct map_insertion){.outer = ebpf_object_map(object, map),
                                        .inner = fcntl(fd, F_DUPFD_CLOEXEC, 0),
                                        .index = index};
    VEC_PUSH(&object->insertions, insertion);
    AUTO_PTR(error_free)
    struct error *error = thread_start(&insertion->thread, insert_map, insertion);
    insertion->has_thread = !error;
    if (error)
        insert_map(insertion);
}

struct error *ebpf_object_await_maps(struct ebpf_object *object)
{
    int failure = 0;
    VEC_FOREACH (insertion, &object->insertions) {
        if ((*insertion)->has_thread)
            pthread_join((*insertion)->thread, NULL);
        failure = failure ? failure : (*insertion)->failure;
        free(*insertion);
    }
    VEC_FREE(&object->insertions);
    return failure ? error_errno(failure, "cannot fill an eBPF array of maps") : NULL;
}

struct error *ebpf_object_attach(struct ebpf_object *object, const char *program)
{
    struct bpf_link *link = bpf_program__attach(program_named(object, program));
    if (!link)
        return error_errno(errno, "cannot attach the eBPF program '%s'", program);
    VEC_PUSH(&object->links, link);
    return NULL;
}

void ebpf_pid_namespace(unsigned long long *device, unsigned long long *inode)
{
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != FIRST_PID_NAMESPACE) {
        *device = namespace.st_dev;
        *inode = namespace.st_ino;
    }
}

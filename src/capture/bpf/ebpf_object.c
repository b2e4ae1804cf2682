#include "capture/bpf/ebpf_object.h"

#include "base/text.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_PID_NAMESPACE 0xEFFFFFFC /* its inode */

/* Reading the kernel's types takes a while, so the usual refusal is met before that. */
static struct error *check_permission(void)
{
    static const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                              {.code = BPF_JMP | BPF_EXIT}};
    int fd = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "", nothing, COUNT_OF(nothing), NULL);
    if (fd < 0)
        return errno == EPERM ? error_new("loading eBPF needs root, or CAP_BPF and CAP_PERFMON")
                              : error_errno(errno, "this kernel loads no eBPF for perf events");
    close(fd);
    return NULL;
}

struct error *ebpf_object_init(struct ebpf_object *object, const void *image, size_t size)
{
    const char *choice = getenv("SONDE_STACKS");
    if (!choice || !text_equals(choice, "debug"))
        libbpf_set_print(NULL);
    TRY(check_permission());
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "sonde");
    object->libbpf = bpf_object__open_mem(image, size, &options);
    return object->libbpf ? NULL : error_errno(errno, "cannot open the eBPF program");
}

void ebpf_object_deinit(struct ebpf_object *object)
{
    VEC_FOREACH (link, &object->links)
        bpf_link__destroy(*link);
    VEC_FREE(&object->links);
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

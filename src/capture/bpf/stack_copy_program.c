#include "capture/bpf/stack_copy_program.h"

#include "base/text.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Alignas(8) const unsigned char image[] = {
#include "capture/stack_copy_image.h"
};

static struct bpf_program *program_named(const struct stack_copy_program *program, const char *name)
{
    return bpf_object__find_program_by_name(program->object, name);
}

static struct bpf_map *map_named(const struct stack_copy_program *program, const char *name)
{
    return bpf_object__find_map_by_name(program->object, name);
}

/* Reading the kernel's types takes a while, so the usual refusal is met before that. */
static struct error *check_permission(void)
{
    static const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                              {.code = BPF_JMP | BPF_EXIT}};
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.prog_type = BPF_PROG_TYPE_PERF_EVENT;
    attr.insns = (uintptr_t)nothing;
    attr.insn_cnt = COUNT_OF(nothing);
    attr.license = (uintptr_t) "";
    int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof attr);
    if (fd < 0)
        return errno == EPERM ? error_new("loading eBPF needs root, or CAP_BPF and CAP_PERFMON")
                              : error_errno(errno, "this kernel loads no eBPF for perf events");
    close(fd);
    return access("/sys/kernel/btf/vmlinux", R_OK) ? error_new("this kernel has no BTF") : NULL;
}

struct error *stack_copy_program_init(struct stack_copy_program *program, unsigned cpu_count,
                                      bool for_overflows, bool for_tracing)
{
    const char *choice = getenv("SONDE_STACKS");
    if (choice && text_equals(choice, "dump"))
        return error_new("SONDE_STACKS is 'dump'");
    TRY(check_permission());
    if (!choice || !text_equals(choice, "debug"))
        libbpf_set_print(NULL);
    program->object = bpf_object__open_mem(
        image, sizeof image,
        &(struct bpf_object_open_opts){.sz = sizeof(struct bpf_object_open_opts),
                                       .object_name = "sonde"});
    if (!program->object)
        return error_errno(errno, "cannot open the eBPF program");
    bpf_program__set_autoload(program_named(program, "on_overflow"), for_overflows);
    bpf_program__set_autoload(program_named(program, "on_tracepoint"), for_tracing);
    bpf_program__set_autoload(program_named(program, "on_probe"), for_tracing);
    bpf_map__set_max_entries(map_named(program, "cpus"), cpu_count);
    bpf_map__set_max_entries(map_named(program, "rings"), cpu_count);
    if (bpf_object__load(program->object) != 0)
        return error_errno(errno,
                           "the kernel refused the eBPF program, which needs Linux 5.17 or later");
    program->on_overflow = bpf_program__fd(program_named(program, "on_overflow"));
    program->on_tracepoint = bpf_program__fd(program_named(program, "on_tracepoint"));
    program->on_probe = bpf_program__fd(program_named(program, "on_probe"));
    void *settings = mmap(NULL, sizeof *program->settings, PROT_READ | PROT_WRITE, MAP_SHARED,
                          bpf_map__fd(map_named(program, "settings")), 0);
    if (settings == MAP_FAILED)
        return error_errno(errno, "cannot map the eBPF program's settings");
    program->settings = settings;
    return NULL;
}

void stack_copy_program_deinit(struct stack_copy_program *program)
{
    if (program->settings)
        munmap(program->settings, sizeof *program->settings);
    bpf_object__close(program->object);
}

struct error *stack_copy_program_set_ring(const struct stack_copy_program *program, int cpu,
                                          int ring_fd)
{
    if (bpf_map_update_elem(bpf_map__fd(map_named(program, "rings")), &cpu, &ring_fd, BPF_ANY) != 0)
        return error_errno(errno, "cannot give CPU %d a ring for stacks", cpu);
    return NULL;
}

struct error *stack_copy_program_register_event(const struct stack_copy_program *program, int cpu,
                                                int event_fd, enum copy_role role)
{
    const uint64_t arguments[] = {(uint64_t)cpu, (uint64_t)event_fd, role};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof arguments);
    if (bpf_prog_test_run_opts(bpf_program__fd(program_named(program, "introduce")), &run) != 0 ||
        !run.retval)
        return error_new(
            "the eBPF program cannot find the samples of CPU %d; set SONDE_STACKS=dump", cpu);
    return NULL;
}

static uint64_t misses_of(int fd)
{
    struct bpf_prog_info info;
    uint32_t size = sizeof info;
    memset(&info, 0, size);
    return fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0 ? info.recursion_misses : 0;
}

uint64_t stack_copy_program_misses(const struct stack_copy_program *program)
{
    return misses_of(program->on_tracepoint) + misses_of(program->on_probe);
}

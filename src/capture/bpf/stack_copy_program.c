#include "capture/bpf/stack_copy_program.h"

#include "base/file.h"
#include "base/text.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

static _Alignas(8) const unsigned char image[] = {
#include "capture/stack_copy_image.h"
};

/* See user_memory.h. Trying would risk the machine. */
static bool needs_bounce_buffers(void)
{
    struct utsname system;
    return uname(&system) != 0 || strverscmp(system.release, "6.4") < 0;
}

static struct error *add_bounce_buffers(struct ebpf_object *object, unsigned cpu_count)
{
    for (unsigned cpu = 0; cpu < cpu_count; cpu++) {
        AUTO_CLOSE int fd =
            bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(uint32_t), COPY_BOUNCE_SIZE, 1, NULL);
        if (fd < 0)
            return error_errno(errno, "cannot create an eBPF map");
        ebpf_object_insert_map(object, "bounce_buffers", cpu, fd);
    }
    return NULL;
}

struct error *stack_copy_program_check(void)
{
    const char *choice = getenv("SONDE_STACKS");
    if (choice && text_equals(choice, "dump"))
        return error_new("SONDE_STACKS is 'dump'");
    TRY(ebpf_check_permission());
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
        return error_new("this kernel has no BTF");
    /* Loading would say less, and later. */
    if (needs_bounce_buffers() &&
        libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_loop, NULL) == 0)
        return error_new("this kernel's eBPF has no loops, which came with Linux 5.17");
    return NULL;
}

struct error *stack_copy_program_init(struct stack_copy_program *program, unsigned cpu_count,
                                      bool for_overflows, bool for_tracing, bool for_wakeups)
{
    TRY(stack_copy_program_check());
    struct ebpf_object *object = &program->object;
    TRY(ebpf_object_init(object, image, sizeof image));
    bool bounces = needs_bounce_buffers();
    ebpf_object_want(object, "on_overflow", for_overflows);
    ebpf_object_want(object, "on_tracepoint", for_tracing);
    ebpf_object_want(object, "on_probe", for_tracing);
    ebpf_object_want(object, "on_wakeup", for_wakeups);
    ebpf_object_resize(object, "cpus", cpu_count);
    ebpf_object_resize(object, "rings", cpu_count);
    ebpf_object_resize(object, "python_walks", 2 * cpu_count);
    ebpf_object_resize(object, "bounce_buffers", cpu_count);
    ebpf_object_define(object, ".rodata.bounce", bounces);
    TRY(ebpf_object_load(object, "5.17"));
    if (bounces)
        TRY(add_bounce_buffers(object, cpu_count));
    program->on_overflow = ebpf_object_program(object, "on_overflow");
    program->on_tracepoint = ebpf_object_program(object, "on_tracepoint");
    program->on_probe = ebpf_object_program(object, "on_probe");
    void *settings = mmap(NULL, sizeof *program->settings, PROT_READ | PROT_WRITE, MAP_SHARED,
                          ebpf_object_map(object, "settings"), 0);
    if (settings == MAP_FAILED)
        return error_errno(errno, "cannot map the eBPF program's settings");
    program->settings = settings;
    return NULL;
}

void stack_copy_program_deinit(struct stack_copy_program *program)
{
    if (program->settings)
        munmap(program->settings, sizeof *program->settings);
    ebpf_object_deinit(&program->object);
}

struct error *stack_copy_program_register_event(const struct stack_copy_program *program, int cpu,
                                                int event_fd, enum copy_role role)
{
    const uint64_t arguments[] = {(uint64_t)cpu, (uint64_t)event_fd, role};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof arguments);
    if (bpf_prog_test_run_opts(ebpf_object_program(&program->object, "register_event"), &run) !=
            0 ||
        !run.retval)
        return error_new(
            "the eBPF program cannot find the samples of CPU %d; set SONDE_STACKS=dump", cpu);
    return NULL;
}

uint64_t stack_copy_program_misses(const struct stack_copy_program *program)
{
    return ebpf_program_misses(program->on_tracepoint) + ebpf_program_misses(program->on_probe);
}

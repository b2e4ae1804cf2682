/* The program of stack_copy.bpf.c, loaded. */
#pragma once

#include "base/memory.h"
#include "capture/bpf/ebpf_object.h"
#include "capture/bpf/stack_copy_abi.h"

struct stack_copy_program {
    struct ebpf_object object;
    int on_overflow, on_tracepoint, on_probe; /* descriptors; negative if not wanted */
    struct copy_settings *settings;           /* shared with the kernel */
};

/* Says at little cost whether loading is bound to fail, and why. */
MUST_USE struct error *stack_copy_program_check(void);
/* Its errors say why the kernel's own dump has to serve. A zeroed program is not loaded. Call
 * ebpf_object_await_maps() before it runs. */
MUST_USE struct error *stack_copy_program_init(struct stack_copy_program *program,
                                               unsigned cpu_count, bool for_overflows,
                                               bool for_tracing, bool for_wakeups);
void stack_copy_program_deinit(struct stack_copy_program *program);

/* Tells it of a perf event on `cpu` that is connected to the ring of samples. */
MUST_USE struct error *stack_copy_program_register_event(const struct stack_copy_program *program,
                                                         int cpu, int event_fd,
                                                         enum copy_role role);
/* How often the kernel did not run it for a tracepoint or probe, and dropped the hit. */
uint64_t stack_copy_program_misses(const struct stack_copy_program *program);

/* Stacks of any depth, copied by an eBPF program in place of the kernel's dump, which ends at 64 KB
 * and at the first untouched page. The reader gets ordinary dumps, each followed by a struct
 * stack_overflow for what did not fit. */
#pragma once

#include "base/out.h"
#include "capture/bpf/python_copy_abi.h"
#include "capture/ring/rings.h"
#include "capture/sampling_plan.h"
#include "event/diagnosis.h"
#include "perfdata/recording.h"

enum {
    STACK_COPY_LIMIT = 1 << 20
};

struct stack_copier;

/* Takes over the planned sets that it can serve, by setting their `stack_copy_limit`. On failure
 * nothing has changed, and the error says why. Gives NULL if no set has a dump to replace. */
MUST_USE struct error *stack_copier_create(struct counters *counters,
                                           const struct sampling_options *options,
                                           struct stack_copier **copier);
/* Accepts NULL. */
void stack_copier_destroy(struct stack_copier *copier);
/* Adds whether it can serve this user here, and if not, why. */
void stack_copier_diagnose(struct diagnosis *diagnosis);

/* Notes in the recording how its stacks are copied, and why. `refusal` may be NULL. */
void stack_copier_describe(struct recording *recording, const struct counters *counters,
                           const struct error *refusal);

/* Call these before any event can count: the first once, the second for each counter. */
MUST_USE struct error *stack_copier_connect(struct stack_copier *copier, const struct rings *rings,
                                            const struct target *target);
MUST_USE struct error *stack_copier_attach(struct stack_copier *copier,
                                           const struct counter_set *set,
                                           const struct counter *counter);

/* From now on, the copies of a process and its forks have a part at PYTHON_COPY_ADDRESS. */
MUST_USE struct error *stack_copier_add_python(struct stack_copier *copier,
                                               struct python_process_key key,
                                               const struct python_process *process);

/* For a program on a counter to end with, in place of stack_copier_attach(). Negative if none. */
int stack_copier_overflow_program(const struct stack_copier *copier);
/* The same for a raw tracepoint's program, ahead of a sample of WALL_WAKERS_NAME. */
int stack_copier_wakeup_program(const struct stack_copier *copier);

/* Hits of its tracepoints that the kernel dropped because an eBPF program was running on their CPU.
 * Those of tasks outside the target count too. Kernels before 6.7 keep no such count. */
uint64_t stack_copier_skipped(const struct stack_copier *copier);

/* Call it before each pass over the rings. */
void stack_copier_release(struct stack_copier *copier, const struct rings *rings);

struct copied_sample {
    int cpu;
    uint64_t position; /* in its ring */
    uint64_t sp;
    size_t set_index;
    uint32_t limit;
    size_t room; /* that its record has for the dump */
    const struct counter_set *set;
    void *registers; /* its user registers, which are replaced if they do not fit the stack */
};

/* Appends the sample's PERF_SAMPLE_STACK_USER field. Returns the size of the memory that it refers
 * to, which is at `*overflow` for the caller to free after the sample has been read. */
size_t stack_copier_write(struct stack_copier *copier, const struct copied_sample *sample,
                          struct out *out, void **overflow);

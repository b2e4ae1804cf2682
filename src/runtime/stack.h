/* Unwinds the samples of a process that runs a runtime, with that runtime's help. */
#pragma once

#include "runtime/runtime.h"

/* One thread's room for a stack of up to `capacity` frames, and its caches. */
ALLOCATOR struct runtime_stack *runtime_stack_create(size_t capacity);
/* Accepts NULL. */
void runtime_stack_destroy(struct runtime_stack *stack);

/* As unwind_sample(), but some of the frames are the addresses of source_function.h, and none has a
 * stack pointer. */
enum unwind_end runtime_unwind_sample(struct runtime_stack *stack, struct runtime_process *process,
                                      struct unwinder *unwinder, enum arch arch,
                                      const struct unwind_space *space, const struct sample *sample,
                                      struct unwind_frames *frames);

/* A thread that was blocked before the recording began takes no sample, but its frames lie still.
 */
#pragma once

#include "runtime/python/walk.h"
#include "runtime/runtime.h"

/* The process's memory as it is now. */
struct python_memory python_live_memory(struct runtime_process *process);

/* Leaves `copy` empty if the thread ran meanwhile. `sp` is its stack pointer. */
void python_copy_blocked_thread(struct runtime_process *process,
                                const struct python_process *python, pid_t tid, uint64_t sp,
                                struct out *copy);

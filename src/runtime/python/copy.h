/* Reads a copy of a thread's Python frames: see capture/bpf/python_copy_abi.h. Its contents are
 * the profiled program's, and are not trusted. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/vec.h"
#include "binary/source/source_function.h"
#include "runtime/python/walk.h"

struct python_frame {
    struct source_function function;
    unsigned line;
    uint64_t address; /* of the frame itself */
    uint64_t entry;   /* an address in the machine frame that runs it, or 0 */
    size_t place;     /* for placement.h */
};

/* A zeroed stack is empty. */
struct python_stack {
    VEC(struct python_frame) frames; /* innermost first */
    bool waits_for_gil, is_whole;
    struct arena arena;
};

/* eBPF cannot fault a page in, so a copy lacks what lies in one that was never touched, swapped
 * out, or unmapped to see which node uses it. */
struct python_fallback {
    struct python_memory file, process;
};

/* A copy that is not of `process` gives no frames. */
void python_stack_read(struct python_stack *stack, struct cursor copy,
                       const struct python_process *process, struct python_fallback fallback);
void python_stack_deinit(struct python_stack *stack);

/* The copier of capture/bpf/python_walk.h, for memory that lies still. */
#pragma once

#include "base/out.h"
#include "capture/bpf/python_copy_abi.h"

#include <stdbool.h>

struct python_memory {
    bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
    void *context;
};

/* Appends the copy of the thread that has `thread_pointer` in its struct pthread. */
void python_walk_thread(struct python_memory memory, const struct python_process *process,
                        uint64_t thread_pointer, struct out *copy);
/* These append the items for what eBPF could not read, and return false if it may have changed.
 * Only an object of the interpreter's own file is sure to be constant. */
MUST_USE bool python_walk_object(struct python_memory memory, const struct python_layout *layout,
                                 const struct python_item *unreadable, bool is_constant,
                                 struct out *copy);
MUST_USE bool python_walk_frame(struct python_memory memory, const struct python_layout *layout,
                                const struct python_item *cold, struct out *copy);

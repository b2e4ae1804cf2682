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
/* Appends the items for one object. */
void python_walk_object(struct python_memory memory, const struct python_layout *layout,
                        enum python_role role, uint64_t address, struct out *copy);

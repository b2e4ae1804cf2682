#include "runtime/python/walk.h"

struct python_user_port {
    struct python_memory memory;
    struct out *copy;
};

#define PYTHON_PORT struct python_user_port
#define PYTHON_STEP static int
#include "capture/bpf/python_walk.h"

PYTHON_INLINE bool python_port_read(struct python_walk *walk, void *to, __u64 size, __u64 from)
{
    return walk->port.memory.read(walk->port.memory.context, from, to, size);
}

PYTHON_INLINE bool python_port_send(struct python_walk *walk)
{
    out_bytes(walk->port.copy, walk->bytes, walk->used);
    return true;
}

PYTHON_INLINE __u64 *python_port_memo(struct python_walk *walk)
{
    return NULL;
}

PYTHON_INLINE void python_port_repeat(struct python_walk *walk)
{
    for (int i = 0; i < PYTHON_MOST_STEPS && !python_step(walk); i++)
        continue;
}

void python_walk_thread(struct python_memory memory, const struct python_process *process,
                        uint64_t thread_pointer, struct out *copy)
{
    struct python_walk walk = {
        .port = {memory, copy}, .process = *process, .thread_pointer = thread_pointer};
    python_copy(&walk);
}

void python_walk_object(struct python_memory memory, const struct python_layout *layout,
                        enum python_role role, uint64_t address, struct out *copy)
{
    struct python_walk walk = {.port = {memory, copy}, .process.layout = *layout};
    python_put_object(&walk, role, address);
    python_flush(&walk);
}

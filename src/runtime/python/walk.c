#include "runtime/python/walk.h"

enum {
    ALLOCATOR_PAGE = 64 << 10
};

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

/* An allocator links a freed block through its first word, where a live object has a count. */
static bool still_has(struct python_walk *walk, uint64_t code, const struct python_item *object)
{
    const struct python_layout *layout = &walk->process.layout;
    const uint16_t offsets[] = {[PYTHON_NAME] = layout->code_name,
                                [PYTHON_FILE] = layout->code_file,
                                [PYTHON_LINES] = layout->code_lines};
    return python_peek_code(walk, code) && walk->head[0] &&
           walk->head[0] - code + ALLOCATOR_PAGE > 2 * ALLOCATOR_PAGE &&
           python_field(walk, offsets[object->role]) == object->address &&
           python_is_code_type(walk, python_field(walk, layout->object_type));
}

bool python_walk_object(struct python_memory memory, const struct python_layout *layout,
                        const struct python_item *unreadable, bool is_constant, struct out *copy)
{
    struct python_walk walk = {.port = {memory, copy}, .process.layout = *layout};
    python_put_object(&walk, unreadable->role, unreadable->address, 0);
    python_flush(&walk);
    return is_constant || still_has(&walk, unreadable->size, unreadable);
}

bool python_walk_frame(struct python_memory memory, const struct python_layout *layout,
                       const struct python_item *cold, struct out *copy)
{
    struct python_walk walk = {
        .port = {memory, copy}, .process.layout = *layout, .frame = cold->address};
    bool is_frame = python_put_frame(&walk);
    python_flush(&walk);
    return is_frame && walk.frame_hash == cold->size;
}

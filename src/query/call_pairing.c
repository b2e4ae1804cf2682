#include "query/call_pairing.h"

static void call_destroy(struct open_call *call)
{
    if (call) {
        VEC_FREE(&call->arguments);
        out_deinit(&call->packed);
        free(call);
    }
}

static void process_destroy(struct map *process)
{
    MAP_FOREACH (slot, process)
        call_destroy(map_slot_pointer(slot));
    map_deinit(process);
    free(process);
}

void open_calls_deinit(struct open_calls *calls)
{
    MAP_FOREACH (slot, &calls->by_process)
        process_destroy(map_slot_pointer(slot));
    map_deinit(&calls->by_process);
    call_destroy(calls->finished);
}

void open_calls_forget(struct open_calls *calls, int32_t pid)
{
    struct map *process = map_get_pointer(&calls->by_process, (uint32_t)pid);
    if (process) {
        process_destroy(process);
        map_remove(&calls->by_process, (uint32_t)pid);
    }
}

static struct map *process_of(struct open_calls *calls, const struct call_edge *edge)
{
    uint64_t *process = map_at(&calls->by_process, (uint32_t)edge->pid);
    if (!*process)
        *process = (uintptr_t)NEW(struct map);
    return (void *)(uintptr_t)*process;
}

/* The top bits of an address only tell user space from the kernel, as the function does too. */
static uint64_t key_of(const struct call_edge *edge)
{
    return edge->sp ^ (uint64_t)edge->function << 48;
}

static struct open_call *call_at(struct open_calls *calls, const struct call_edge *edge)
{
    uint64_t *call = map_at(process_of(calls, edge), key_of(edge));
    if (!*call) {
        struct open_call *spare = calls->finished ? STEAL(calls->finished) : NEW(struct open_call);
        spare->type = NULL;
        spare->ip = 0;
        *call = (uintptr_t)spare;
    }
    return (void *)(uintptr_t)*call;
}

static const struct open_call *finish(struct open_calls *calls, const struct call_edge *edge,
                                      struct open_call *call)
{
    map_remove(process_of(calls, edge), key_of(edge));
    call_destroy(calls->finished);
    return calls->finished = call;
}

const struct open_call *open_calls_enter(struct open_calls *calls, const struct call_edge *edge,
                                         const struct hit_type *type, const struct value *values)
{
    struct open_call *call = call_at(calls, edge);
    bool has_left = !call->type && call->ip == edge->ip;
    call->type = type;
    call->ip = edge->ip;
    call->time = edge->time;
    call->packed.length = call->arguments.count = 0;
    for (size_t i = 0; i < type->fields.count; i++)
        value_pack(&values[i], &call->packed);
    const char *next = call->packed.data;
    for (size_t i = 0; i < type->fields.count; i++)
        VEC_PUSH(&call->arguments, value_unpack(&next));
    return has_left ? finish(calls, edge, call) : NULL;
}

const struct open_call *open_calls_exit(struct open_calls *calls, const struct call_edge *edge)
{
    struct open_call *call = call_at(calls, edge);
    if (call->type)
        return finish(calls, edge, call);
    call->ip = edge->ip;
    return NULL;
}

#include "query/call_pairing.h"

#include <inttypes.h>

enum {
    DEEPEST_SPAN = 1 << 16
};

void untimed_calls_describe(const struct untimed_calls *untimed, const char *prefix,
                            struct out *out)
{
    const struct {
        uint64_t count;
        const char *why;
    } kinds[] = {{untimed->unfinished, "never returned, or had not by the end"},
                 {untimed->unpaired, "could not be paired: no start was seen"},
                 {untimed->doubtful, "left out, because events were lost meanwhile"}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].count)
            out_printf(out, "%s%" PRIu64 " call%s %s\n", prefix, kinds[i].count,
                       kinds[i].count == 1 ? "" : "s", kinds[i].why);
}

/* Returns how many calls had been entered. */
static uint64_t call_destroy(struct open_call *call)
{
    uint64_t entered = 0;
    for (struct open_call *outer; call; call = outer) {
        outer = call->outer ? call->outer : call->around;
        entered += call->source != NULL;
        VEC_FREE(&call->arguments);
        out_deinit(&call->packed);
        free(call);
    }
    return entered;
}

static void owner_destroy(struct open_calls *calls, struct map *by_key)
{
    MAP_FOREACH (slot, by_key)
        calls->untimed->unfinished += call_destroy(map_slot_pointer(slot));
    map_deinit(by_key);
    free(by_key);
}

void open_calls_deinit(struct open_calls *calls)
{
    MAP_FOREACH (slot, &calls->by_owner)
        owner_destroy(calls, map_slot_pointer(slot));
    map_deinit(&calls->by_owner);
    call_destroy(calls->finished);
    *calls = (struct open_calls){.untimed = calls->untimed};
}

void open_calls_forget(struct open_calls *calls, uint64_t owner)
{
    struct map *by_key = map_get_pointer(&calls->by_owner, owner);
    if (by_key) {
        owner_destroy(calls, by_key);
        map_remove(&calls->by_owner, owner);
    }
}

static struct map *calls_of(struct open_calls *calls, const struct call_edge *edge)
{
    uint64_t *by_key = map_at(&calls->by_owner, edge->owner);
    if (!*by_key)
        *by_key = (uintptr_t)NEW(struct map);
    return (void *)(uintptr_t)*by_key;
}

bool open_calls_has(struct open_calls *calls, const struct call_edge *edge)
{
    return map_get(calls_of(calls, edge), edge->key);
}

static struct open_call *begin(struct open_calls *calls, struct map *by_key, uint64_t key,
                               struct open_call *outer)
{
    struct open_call *call = calls->finished ? STEAL(calls->finished) : NEW(struct open_call);
    call_destroy(call->outer);
    *call =
        (struct open_call){.arguments = call->arguments, .packed = call->packed, .outer = outer};
    map_set_pointer(by_key, key, call);
    return call;
}

static const struct open_call *finish(struct open_calls *calls, struct map *by_key, uint64_t key,
                                      struct open_call *call)
{
    if (call->around)
        map_set_pointer(by_key, key, STEAL(call->around));
    else
        map_remove(by_key, key);
    call_destroy(calls->finished);
    return calls->finished = call;
}

/* Starts that never end would pile up without limit, so the outer half are given up. */
static void give_up_outer_spans(struct open_calls *calls, struct open_call *span)
{
    for (; (span->depth -= DEEPEST_SPAN / 2); span = span->around)
        continue;
    calls->untimed->unfinished += call_destroy(STEAL(span->around));
}

static struct open_call *begin_inside(struct open_calls *calls, struct map *by_key, uint64_t key,
                                      struct open_call *around)
{
    struct open_call *span = begin(calls, by_key, key, NULL);
    span->around = around;
    span->depth = around->depth + 1;
    if (span->depth == DEEPEST_SPAN)
        give_up_outer_spans(calls, span);
    return span;
}

const struct open_call *open_calls_enter(struct open_calls *calls, const struct call_edge *edge,
                                         const void *source, const struct value *values,
                                         size_t count)
{
    struct map *by_key = calls_of(calls, edge);
    struct open_call *call = map_get_pointer(by_key, edge->key);
    bool has_left = call && !call->source && call->ip == edge->ip;
    if (!call || call->comes_back) {
        call = begin(calls, by_key, edge->key, call);
    } else if (edge->nests) {
        call = begin_inside(calls, by_key, edge->key, call);
    } else if (!has_left) {
        calls->untimed->unfinished += (call->source != NULL) + call_destroy(STEAL(call->outer));
        call->has_jumped = false;
    }
    call->source = source;
    call->ip = edge->ip;
    call->time = edge->time;
    call->packed.length = call->arguments.count = 0;
    for (size_t i = 0; i < count; i++)
        value_pack(&values[i], &call->packed);
    const char *next = call->packed.data;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&call->arguments, value_unpack(&next));
    if (!has_left)
        return NULL;
    calls->untimed->unpaired -= calls->untimed->unpaired > 0;
    return call->has_jumped ? NULL : finish(calls, by_key, edge->key, call);
}

const struct open_call *open_calls_exit(struct open_calls *calls, const struct call_edge *edge)
{
    struct map *by_key = calls_of(calls, edge);
    struct open_call *call = map_get_pointer(by_key, edge->key);
    enum exit_kind kind = edge->exit & ~(unsigned)EXIT_IN_CALLEE;
    bool is_open = call && call->source;
    /* A callee also runs for its other callers. */
    if (edge->exit & EXIT_IN_CALLEE &&
        !(is_open && call->has_jumped && call->caller == edge->caller))
        return NULL;
    if (is_open && kind == EXIT_RETURN)
        return finish(calls, by_key, edge->key, call);
    calls->untimed->unpaired += !is_open;
    if (!is_open && !edge->ip)
        return NULL;
    call = call ? call : begin(calls, by_key, edge->key, NULL);
    call->ip = edge->ip;
    call->has_jumped = kind != EXIT_RETURN;
    call->comes_back = is_open && kind == EXIT_JUMP_BACK;
    call->caller = edge->caller;
    return NULL;
}

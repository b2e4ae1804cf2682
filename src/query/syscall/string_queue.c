#include "query/syscall/string_queue.h"

/* One thread's strings, oldest first. */
struct queued_string {
    struct queued_string *next, *last; /* `last` is kept in the first */
    struct copied_string *copy;
};

/* A string_consumer. Each thread's strings must come in order. */
static void string_queue_add(void *context, const void *copy, size_t size)
{
    struct string_queue *queue = context;
    struct queued_string *added = NEW(struct queued_string);
    added->copy = xmemdup(copy, size);
    struct queued_string *first = map_get_pointer(&queue->by_thread, added->copy->kernel_tid);
    if (first)
        first->last->next = added;
    else
        map_set_pointer(&queue->by_thread, added->copy->kernel_tid, first = added);
    first->last = added;
}

void string_queue_add_stored(struct string_queue *queue, const struct sideband *record)
{
    struct cursor body;
    if (!trace_note_open(record, NOTE_STRING, &body))
        return;
    const void *start = cursor_bytes(&body, sizeof(struct copied_string));
    const char *text = cursor_string(&body);
    if (body.overrun)
        return;
    struct copied_string head;
    memcpy(&head, start, sizeof head);
    if (head.argument < SYSCALL_MOST_ARGUMENTS)
        string_queue_add(queue, start, sizeof head + strlen(text) + 1);
}

/* Unlinks a thread's oldest string if it is older than `time`. The caller frees it. */
static struct copied_string *pop_before(struct string_queue *queue, uint64_t tid, uint64_t time)
{
    struct queued_string *first = map_get_pointer(&queue->by_thread, tid);
    if (!first || first->copy->time >= time)
        return NULL;
    struct copied_string *copy = first->copy;
    if (first->next) {
        first->next->last = first->last;
        map_set_pointer(&queue->by_thread, tid, first->next);
    } else {
        map_remove(&queue->by_thread, tid);
    }
    free(first);
    return copy;
}

void string_queue_take(struct string_queue *queue, const struct string_request *request,
                       const char *texts[SYSCALL_MOST_ARGUMENTS])
{
    if (queue->refill)
        queue->refill(queue->source, string_queue_add, queue);
    uint64_t end = request->end;
    for (struct copied_string *copy; (copy = pop_before(queue, request->kernel_tid, end));) {
        /* A call's strings share one time. Any that follow are of calls whose samples were lost. */
        if (copy->time >= request->start)
            end = copy->time + 1;
        if (copy->time < request->start ||
            (copy->late == COPIED_ON_EXIT && request->replaced_memory)) {
            free(copy);
            continue;
        }
        free(queue->taken[copy->argument]);
        queue->taken[copy->argument] = copy;
        texts[copy->argument] = copy->text;
    }
}

void string_queue_expire(struct string_queue *queue, uint64_t time, const struct map *spared)
{
    if (queue->refill)
        queue->refill(queue->source, string_queue_add, queue);
    AUTO_VEC u64_vec tids = {0};
    MAP_FOREACH (slot, &queue->by_thread)
        if (!map_get(spared, slot->key))
            VEC_PUSH(&tids, slot->key);
    VEC_FOREACH (tid, &tids)
        for (struct copied_string *copy; (copy = pop_before(queue, *tid, time));)
            free(copy);
}

void string_queue_deinit(struct string_queue *queue)
{
    queue->refill = NULL;
    string_queue_expire(queue, UINT64_MAX, &(struct map){0});
    map_deinit(&queue->by_thread);
    for (int i = 0; i < SYSCALL_MOST_ARGUMENTS; i++)
        free(queue->taken[i]);
}

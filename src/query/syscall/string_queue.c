#include "query/syscall/string_queue.h"

/* One thread's strings, oldest first: for each a word with its size, and then its words. */
struct thread_strings {
    u64_vec words;
    size_t first; /* the words before it have been taken */
};

static size_t words_for(size_t size)
{
    return 1 + (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

/* A string_consumer. Each thread's strings must come in order. */
static void string_queue_add(void *context, const void *copy, size_t size)
{
    struct string_queue *queue = context;
    struct copied_string head;
    memcpy(&head, copy, sizeof head);
    struct thread_strings *thread = map_get_pointer(&queue->by_thread, head.kernel_tid);
    if (!thread)
        map_set_pointer(&queue->by_thread, head.kernel_tid, thread = NEW(struct thread_strings));
    u64_vec *words = &thread->words;
    if (thread->first > words->count / 2) {
        VEC_DROP_FIRST(words, thread->first);
        thread->first = 0;
    }
    uint64_t *added = VEC_EXTEND(words, words_for(size));
    *added = size;
    memcpy(added + 1, copy, size);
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

/* Gives a thread's oldest string if it is older than `time`. It lasts until another is added. */
static const struct copied_string *pop_before(struct thread_strings *thread, uint64_t time,
                                              size_t *text_size)
{
    if (!thread || thread->first == thread->words.count)
        return NULL;
    const uint64_t *size = &thread->words.items[thread->first];
    const struct copied_string *copy = (const void *)(size + 1);
    if (copy->time >= time)
        return NULL;
    thread->first += words_for(*size);
    *text_size = *size - sizeof *copy;
    return copy;
}

static void forget_if_empty(struct string_queue *queue, uint64_t tid, struct thread_strings *thread)
{
    if (!thread || thread->first < thread->words.count)
        return;
    map_remove(&queue->by_thread, tid);
    VEC_FREE(&thread->words);
    free(thread);
}

void string_queue_take(struct string_queue *queue, const struct string_request *request,
                       const char *texts[SYSCALL_MOST_ARGUMENTS])
{
    if (queue->refill)
        queue->refill(queue->source, string_queue_add, queue);
    uint64_t end = request->end;
    struct thread_strings *thread = map_get_pointer(&queue->by_thread, request->kernel_tid);
    size_t size;
    for (const struct copied_string *copy; (copy = pop_before(thread, end, &size));) {
        /* A call's strings share one time. Any that follow are of calls whose samples were lost. */
        if (copy->time >= request->start)
            end = copy->time + 1;
        if (copy->time < request->start ||
            (copy->late == COPIED_ON_EXIT && request->replaced_memory))
            continue;
        struct out *taken = &queue->taken[copy->argument];
        taken->length = 0;
        out_bytes(taken, copy->text, size);
        texts[copy->argument] = out_peek(taken);
    }
    forget_if_empty(queue, request->kernel_tid, thread);
}

void string_queue_expire(struct string_queue *queue, uint64_t time, const struct map *spared)
{
    if (queue->refill)
        queue->refill(queue->source, string_queue_add, queue);
    AUTO_VEC u64_vec tids = {0};
    MAP_FOREACH (slot, &queue->by_thread)
        if (!map_get(spared, slot->key))
            VEC_PUSH(&tids, slot->key);
    VEC_FOREACH (tid, &tids) {
        struct thread_strings *thread = map_get_pointer(&queue->by_thread, *tid);
        for (size_t size; pop_before(thread, time, &size);)
            continue;
        forget_if_empty(queue, *tid, thread);
    }
}

void string_queue_deinit(struct string_queue *queue)
{
    queue->refill = NULL;
    string_queue_expire(queue, UINT64_MAX, &(struct map){0});
    map_deinit(&queue->by_thread);
    for (int i = 0; i < SYSCALL_MOST_ARGUMENTS; i++)
        out_deinit(&queue->taken[i]);
}

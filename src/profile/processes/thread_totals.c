#include "profile/processes/thread_totals.h"

#include "base/parallel.h"

struct thread_totals *thread_totals_create(void)
{
    struct thread_totals *counts = NEW(struct thread_totals);
    pthread_mutex_init(&counts->lock, NULL);
    return counts;
}

void thread_totals_destroy(struct thread_totals *counts)
{
    if (!counts)
        return;
    VEC_FOREACH (thread, &counts->threads)
        VEC_FREE(&thread->counts);
    VEC_FREE(&counts->threads);
    VEC_FREE(&counts->has_event);
    map_deinit(&counts->ids);
    pthread_mutex_destroy(&counts->lock);
    free(counts);
}

static struct counted_thread *find_thread(struct thread_totals *counts, struct counted_thread seen)
{
    uint64_t *id = map_at(&counts->ids, key_pair((uint32_t)seen.pid, (uint32_t)seen.tid));
    if (!*id) {
        VEC_PUSH(&counts->threads, seen);
        *id = counts->threads.count;
    }
    struct counted_thread *thread = &counts->threads.items[*id - 1];
    thread->time = MIN(thread->time, seen.time);
    return thread;
}

static void add_count(struct thread_totals *counts, struct counted_thread *thread, size_t event,
                      uint64_t value)
{
    if (event >= thread->counts.count)
        VEC_EXTEND(&thread->counts, event + 1 - thread->counts.count);
    if (event >= counts->has_event.count)
        VEC_EXTEND(&counts->has_event, event + 1 - counts->has_event.count);
    thread->counts.items[event] += value;
    counts->has_event.items[event] = true;
}

static uint64_t read_if(struct cursor *body, uint64_t format, uint64_t bit)
{
    return format & bit ? cursor_u64(body) : 0;
}

void thread_totals_add(struct thread_totals *counts, const struct recording *recording,
                       const struct sideband *record, uint32_t input, const uint32_t *event_ids)
{
    const struct recording_event *writer = record->event ? record->event : *recording->events.items;
    uint64_t format = writer->attr.base.read_format;
    struct cursor body = cursor_over(record->record, record_header(record->record).size, NULL, 0);
    cursor_bytes(&body, sizeof(struct perf_event_header));
    struct counted_thread seen = {.input = input, .time = record->time};
    seen.pid = (int32_t)cursor_u32(&body);
    seen.tid = (int32_t)cursor_u32(&body);
    if (seen.tid < 0) /* our note of how long the event had a counter */
        return;
    bool is_group = format & PERF_FORMAT_GROUP;
    uint64_t first = cursor_u64(&body);
    read_if(&body, format, PERF_FORMAT_TOTAL_TIME_ENABLED);
    read_if(&body, format, PERF_FORMAT_TOTAL_TIME_RUNNING);
    LOCK_SCOPE(&counts->lock);
    for (uint64_t i = 0; i < (is_group ? first : 1); i++) {
        uint64_t value = is_group ? cursor_u64(&body) : first;
        uint64_t id = read_if(&body, format, PERF_FORMAT_ID);
        read_if(&body, format, PERF_FORMAT_LOST);
        const struct recording_event *event = id ? recording_event_by_id(recording, id) : NULL;
        size_t index = event ? event->index : writer->index + i;
        if (body.overrun || index >= recording->events.count)
            return;
        add_count(counts, find_thread(counts, seen), event_ids[index], value);
    }
}

static int compare_threads(const void *left, const void *right)
{
    const struct counted_thread *a = left, *b = right;
    if (a->input != b->input)
        return COMPARE(a->input, b->input);
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->tid, b->tid);
}

void thread_totals_finish(struct thread_totals *counts)
{
    map_clear(&counts->ids);
    VEC_SORT(&counts->threads, compare_threads);
}

#include "capture/ring/backlog.h"

enum {
    BATCH_CAPACITY = RECORD_BLOCK_SIZE + UINT16_MAX + 1,
    MOST_SPARES = 8
};

void backlog_init(struct backlog *backlog)
{
    *backlog = (struct backlog){.last = &backlog->first};
    pthread_mutex_init(&backlog->lock, NULL);
    pthread_cond_init(&backlog->filled, NULL);
}

static void free_overflows(struct record_batch *batch)
{
    VEC_FOREACH (overflow, &batch->overflows)
        free(*overflow);
    VEC_FREE(&batch->overflows);
    batch->overflow_size = 0;
}

void batch_destroy(struct record_batch *batch)
{
    while (batch) {
        struct record_batch *next = batch->next;
        out_deinit(&batch->bytes);
        VEC_FREE(&batch->others);
        free_overflows(batch);
        free(batch);
        batch = next;
    }
}

void backlog_deinit(struct backlog *backlog)
{
    batch_destroy(backlog->first);
    batch_destroy(backlog->spare);
    pthread_cond_destroy(&backlog->filled);
    pthread_mutex_destroy(&backlog->lock);
}

void batch_index(struct record_batch *batch, size_t start)
{
    while (start < batch->bytes.length) {
        struct perf_event_header header = record_header(batch->bytes.data + start);
        if (header.type == PERF_RECORD_SAMPLE)
            batch->sample_count++;
        else
            VEC_PUSH(&batch->others, (uint32_t)start);
        start += header.size;
    }
}

static void batch_clear(struct record_batch *batch)
{
    batch->bytes.length = batch->others.count = batch->sample_count = 0;
    batch->mark = (struct live_mark){0};
    batch->next = NULL;
    free_overflows(batch);
}

static struct record_batch *take_spare(struct backlog *backlog)
{
    LOCK_SCOPE(&backlog->lock);
    struct record_batch *batch = backlog->spare;
    if (batch) {
        backlog->spare = STEAL(batch->next);
        backlog->spare_count--;
    }
    return batch;
}

struct record_batch *backlog_new_batch(struct backlog *backlog)
{
    struct record_batch *batch = take_spare(backlog);
    if (!batch) {
        batch = NEW(struct record_batch);
        out_reserve(&batch->bytes, BATCH_CAPACITY);
    }
    return batch;
}

struct record_batch *backlog_push(struct backlog *backlog, struct record_batch *batch)
{
    struct record_batch *queued = batch;
    /* A mostly empty batch would hold far more memory than it counts for. */
    if (batch->bytes.length < RECORD_BLOCK_SIZE / 2) {
        queued = xmemdup(batch, sizeof *batch);
        queued->bytes = (struct out){.data = xmemdup(batch->bytes.data, batch->bytes.length),
                                     .length = batch->bytes.length,
                                     .capacity = batch->bytes.length};
        memset(&batch->others, 0, sizeof batch->others);
        memset(&batch->overflows, 0, sizeof batch->overflows);
        batch_clear(batch);
    } else {
        batch = backlog_new_batch(backlog);
    }
    backlog->size += queued->bytes.length + queued->overflow_size;
    pthread_mutex_lock(&backlog->lock);
    *backlog->last = queued;
    backlog->last = &queued->next;
    pthread_mutex_unlock(&backlog->lock);
    backlog->unannounced = true;
    return batch;
}

void backlog_wake_reader(struct backlog *backlog)
{
    if (atomic_exchange(&backlog->unannounced, false))
        pthread_cond_signal(&backlog->filled);
}

void backlog_prepend(struct backlog *backlog, struct record_batch *batch)
{
    LOCK_SCOPE(&backlog->lock);
    backlog->size += batch->bytes.length;
    batch->next = backlog->first;
    backlog->first = batch;
    if (!batch->next)
        backlog->last = &batch->next;
}

void backlog_close(struct backlog *backlog)
{
    LOCK_SCOPE(&backlog->lock);
    backlog->closed = true;
    pthread_cond_signal(&backlog->filled);
}

struct record_batch *backlog_pop(struct backlog *backlog)
{
    LOCK_SCOPE(&backlog->lock);
    while (!backlog->first && !backlog->closed)
        pthread_cond_wait(&backlog->filled, &backlog->lock);
    struct record_batch *batch = backlog->first;
    if (batch) {
        backlog->first = STEAL(batch->next);
        if (!backlog->first)
            backlog->last = &backlog->first;
        backlog->size -= batch->bytes.length + batch->overflow_size;
    }
    return batch;
}

static bool keep_spare(struct backlog *backlog, struct record_batch *batch)
{
    LOCK_SCOPE(&backlog->lock);
    if (backlog->spare_count == MOST_SPARES || batch->bytes.capacity > 2 * (size_t)BATCH_CAPACITY)
        return false;
    batch_clear(batch);
    batch->next = backlog->spare;
    backlog->spare = batch;
    backlog->spare_count++;
    return true;
}

void backlog_recycle(struct backlog *backlog, struct record_batch *batch)
{
    if (batch->bytes.capacity < BATCH_CAPACITY || !keep_spare(backlog, batch))
        batch_destroy(batch);
}

/* The blocks of records that have left the rings and wait for their reader. */
#pragma once

#include "base/out.h"
#include "base/parallel.h"
#include "perfdata/record_source.h"

#include <stdatomic.h>

enum {
    BACKLOG_LIMIT = 256 << 20 /* bytes; beyond it samples are dropped, and counted as lost */
};

/* Where the measurement stood at the end of a block. */
struct live_mark {
    uint64_t time; /* all records up to here have been handed over; 0 if that is not known */
    bool on;       /* the events were running */
    bool snapshot; /* SIGUSR2 or a control command asked for one */
};

struct record_batch {
    struct record_batch *next;
    struct out bytes;
    u32_vec others;
    uint32_t sample_count;
    struct live_mark mark;
    VEC(void *) overflows; /* the parts of stacks that its samples refer to */
    size_t overflow_size;
};

struct backlog {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    struct record_batch *first, **last;
    struct record_batch *spare; /* full-sized ones, kept so that their pages stay mapped */
    size_t spare_count;
    bool closed;
    atomic_bool unannounced;
    atomic_size_t size;
};

void backlog_init(struct backlog *backlog);
void backlog_deinit(struct backlog *backlog);

/* Notes the records that were appended to a batch's bytes from `start` on. */
void batch_index(struct record_batch *batch, size_t start);
void batch_destroy(struct record_batch *batch);

/* An empty batch with room for a block. */
struct record_batch *backlog_new_batch(struct backlog *backlog);
/* Queues what a batch holds, and returns the batch to fill next. */
MUST_USE struct record_batch *backlog_push(struct backlog *backlog, struct record_batch *batch);
/* Wakes the reader if batches were queued. That may cost the caller its CPU, so it comes last. */
void backlog_wake_reader(struct backlog *backlog);
void backlog_prepend(struct backlog *backlog, struct record_batch *batch);
void backlog_close(struct backlog *backlog);

/* Waits for a batch. NULL once the backlog is closed and empty. */
struct record_batch *backlog_pop(struct backlog *backlog);
void backlog_recycle(struct backlog *backlog, struct record_batch *batch);

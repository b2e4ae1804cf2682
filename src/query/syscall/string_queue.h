/* Holds the strings that were copied from system calls, until the calls ask for them. */
#pragma once

#include "base/out.h"
#include "capture/bpf/syscall_strings_abi.h"
#include "perfdata/trace_note.h"
#include "query/syscall/table.h"

/* Takes a struct copied_string, which need not be aligned. */
typedef void string_consumer(void *consumer, const void *copy, size_t size);

/* A zeroed one is empty. */
struct string_queue {
    /* Called before each look at the queue, with `source`. May be NULL. */
    void (*refill)(void *source, string_consumer *take, void *consumer);
    void *source;
    struct map by_thread; /* the kernel's tid, which is outside any pid namespace */
    struct out taken[SYSCALL_MOST_ARGUMENTS];
};

void string_queue_deinit(struct string_queue *queue);
/* Adds the string in a record, if it holds one. */
void string_queue_add_stored(struct string_queue *queue, const struct sideband *record);

/* One call. */
struct string_request {
    uint32_t kernel_tid;
    uint64_t start, end;
    bool replaced_memory; /* it was an exec, so what was read after it is not its argument */
};

/* Sets those of `texts` that were copied. They last until the next call. Ask in order of time. */
void string_queue_take(struct string_queue *queue, const struct string_request *request,
                       const char *texts[SYSCALL_MOST_ARGUMENTS]);
/* Drops what is older than `time`, but for the threads whose kernel_tid is in the map. */
void string_queue_expire(struct string_queue *queue, uint64_t time, const struct map *spared);

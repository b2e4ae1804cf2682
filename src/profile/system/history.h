/* What each thread was called and what each process had mapped, at any moment. Because the past is
 * kept, samples need no global order. Any number of threads may look things up, but not while
 * history_apply() runs. */
#pragma once

#include "base/out.h"
#include "perfdata/sample.h"
#include "perfdata/sideband.h"
#include "profile/system/address_space.h"

struct task {
    int32_t pid, tid;
    const char *comm; /* equal names are equal pointers; NULL if it was never named */
};

/* A thread at one moment. */
struct task_view {
    struct task task;
    const struct address_space *space; /* NULL if nothing was mapped */
    struct runtime_process *runtime;   /* NULL unless it runs one, and those are followed */
    struct record_moment moment;       /* when to look in `space` */
    bool is_latest; /* it holds for all later moments too, until more records are applied */
};

/* Without a catalog, nothing can be looked up in its address spaces, and no file is opened. */
ALLOCATOR struct system_history *history_create(const struct recording *recording,
                                                struct catalog *catalog);
void history_destroy(struct system_history *history);
DEFINE_AUTO(struct system_history, history_destroy)

/* Takes records in time order. `position` rises with a record's place in the stream. */
void history_apply(struct system_history *history, const struct sideband *record,
                   uint64_t position);

/* These are for a live recording, whose records are laid out as in ring_record.h. */
/* From now on, tells the runtimes of their processes. It must have a catalog. */
void history_follow_runtimes(struct system_history *history);
/* Before each batch, while no sample is being resolved. It does nothing unless they are followed.
 */
void history_poll_runtimes(struct system_history *history);
/* Appends records of time 0 that establish the names and mappings of the live threads. */
void history_write_present(const struct system_history *history, struct out *records);
/* Whether the past has grown as large as the present, and large enough to matter. */
bool history_should_forget(const struct system_history *history);
/* Keeps only the present, which then holds at every moment. Views and mappings end here. */
void history_forget(struct system_history *history);
/* A task's name lasts until the second forgetting, unless it is adopted after the first. */
void history_adopt_task(struct system_history *history, struct task *task);

struct task_view history_task(const struct system_history *history, int32_t pid, int32_t tid,
                              struct record_moment moment);
/* Its path, or NULL if no record has named it. */
const char *history_cgroup(const struct system_history *history, uint64_t id);
/* Rises as records are applied. */
uint64_t history_version(const struct system_history *history);
const struct address_space *history_kernel(const struct system_history *history);
/* NULL until the kernel's own mapping has been applied. */
struct binary *history_kernel_binary(const struct system_history *history);

/* False if the records that change mappings have no times, so that only their order counts. */
bool history_is_timed(const struct system_history *history);

/* The user part of a call chain can follow its sample in a record of its own. The record must stay
 * valid until history_forget_deferred(). */
void history_add_deferred(struct system_history *history, const void *record);
void history_forget_deferred(struct system_history *history);
/* NULL if it has not been seen. */
const record_word *history_deferred(const struct system_history *history, uint64_t cookie,
                                    size_t *count);

enum {
    TASK_NAME_SIZE = 16
};

/* The comm, or else ":TID", written in `buffer`. */
const char *task_name(const struct task *task, char buffer[TASK_NAME_SIZE]);

/* The threads that the scheduler's events speak of.
 *
 * A tracepoint's fields have the kernel's own ids, and records have the tids of the recorder's pid
 * namespace. In a container the two differ, and a thread is known by both once it has been seen to
 * run or to be born. A thread whose id is used again stays apart from the new one. */
#pragma once

#include "profile/system/history.h"

enum sched_activity {
    THREAD_UNSEEN,
    THREAD_ON_CPU,
    THREAD_READY,
    THREAD_ASLEEP,
};

/* A stay on a CPU, and what led to it. What was not seen is 0. */
struct sched_turn {
    uint64_t start;
    uint64_t wait;          /* since it last left a CPU */
    uint64_t delay;         /* the end of that wait, in which it was ready to run */
    uint64_t pre_migration; /* the start of that delay, before it was moved */
    bool has_delay;
    char waited_in; /* the state in which it had left */
};

struct sched_thread {
    struct task task; /* its comm is never NULL; pid is -1 if unknown, and tid 0 for an idle task */
    uint32_t index;   /* 0, 1, 2... */
    uint32_t name_version; /* rises from 1 whenever `task` changes */
    int32_t parent;        /* a process, or -1 */
    int priority;
    bool is_named;    /* by a record, and not only by tracepoints */
    bool is_followed; /* all of its switches were recorded */
    bool has_exited;

    enum sched_activity activity;
    bool is_woken; /* since its last switch */
    int32_t cpu;   /* where it last ran, or -1 */
    char state;    /* in which it last left */
    uint64_t left_at, ready_at, moved_at;
    struct sched_turn turn;
    struct sched_thread *last_child;
};

/* A zeroed one is empty. */
struct sched_threads {
    VEC(struct sched_thread *) all; /* by index */
    struct map by_id, by_tid;
    bool in_namespace;
    struct interner names;
    struct arena arena;
};

void sched_threads_deinit(struct sched_threads *threads);

/* One that no id leads to. */
struct sched_thread *sched_threads_add(struct sched_threads *threads, int32_t pid, int32_t tid);
/* Both of these add the thread if it is new. */
struct sched_thread *sched_threads_by_tid(struct sched_threads *threads, int32_t tid);
struct sched_thread *sched_threads_by_new_id(struct sched_threads *threads, int32_t id);
static inline struct sched_thread *sched_threads_by_id(struct sched_threads *threads, int32_t id)
{
    struct sched_thread *thread = map_get_pointer(&threads->by_id, (uint32_t)id);
    return LIKELY(thread) ? thread : sched_threads_by_new_id(threads, id);
}

/* The thread that a sample was taken in, which has the kernel's `id`. */
struct sched_thread *sched_threads_of_sample(struct sched_threads *threads, int32_t id,
                                             const struct sample *sample);
/* Takes a record of a name, a fork or an exit, with its thread as the history has it just then. */
struct sched_thread *sched_threads_observe(struct sched_threads *threads,
                                           const struct sideband *record, const struct task *task);
/* A tracepoint says that `parent` has started the thread with this id. */
struct sched_thread *sched_threads_fork(struct sched_threads *threads, struct sched_thread *parent,
                                        int32_t id);
/* Names a thread that no record has named, by a tracepoint's field. */
void sched_thread_suggest_name(struct sched_threads *threads, struct sched_thread *thread,
                               struct tracepoint_bytes comm);

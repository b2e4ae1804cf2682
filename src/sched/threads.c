#include "sched/threads.h"

void sched_threads_deinit(struct sched_threads *threads)
{
    VEC_FREE(&threads->all);
    map_deinit(&threads->by_id);
    map_deinit(&threads->by_tid);
    interner_deinit(&threads->names);
    arena_deinit(&threads->arena);
}

static void set_name(struct sched_threads *threads, struct sched_thread *thread, const char *name)
{
    thread->task.comm = intern_copy(&threads->names, name);
    thread->name_version++;
}

struct sched_thread *sched_threads_add(struct sched_threads *threads, int32_t pid, int32_t tid)
{
    struct sched_thread *thread = ARENA_NEW(&threads->arena, struct sched_thread);
    *thread = (struct sched_thread){.task = {.pid = pid, .tid = tid},
                                    .index = (uint32_t)threads->all.count,
                                    .parent = -1,
                                    .priority = -1,
                                    .is_named = tid == 0,
                                    .cpu = -1};
    char unnamed[TASK_NAME_SIZE];
    set_name(threads, thread, tid ? task_name(&thread->task, unnamed) : "swapper");
    VEC_PUSH(&threads->all, thread);
    return thread;
}

struct sched_thread *sched_threads_by_tid(struct sched_threads *threads, int32_t tid)
{
    struct sched_thread *thread = map_get_pointer(&threads->by_tid, (uint32_t)tid);
    if (!thread) {
        thread = sched_threads_add(threads, -1, tid);
        map_set_pointer(&threads->by_tid, (uint32_t)tid, thread);
    }
    return thread;
}

struct sched_thread *sched_threads_by_new_id(struct sched_threads *threads, int32_t id)
{
    struct sched_thread *thread = threads->in_namespace ? sched_threads_add(threads, -1, id)
                                                        : sched_threads_by_tid(threads, id);
    map_set_pointer(&threads->by_id, (uint32_t)id, thread);
    return thread;
}

/* `thread` has been followed by its id, and turns out to be the one that records know by `tid`. */
static void identify(struct sched_threads *threads, struct sched_thread *thread, int32_t tid)
{
    struct sched_thread *known = sched_threads_by_tid(threads, tid);
    if (known == thread)
        return;
    thread->task = known->task;
    thread->name_version++;
    thread->parent = known->parent;
    thread->is_named = known->is_named;
    thread->last_child = known->last_child;
    if (known->activity == THREAD_ON_CPU) {
        thread->activity = THREAD_ON_CPU;
        thread->turn = known->turn;
        thread->cpu = known->cpu;
    }
    map_set_pointer(&threads->by_tid, (uint32_t)tid, thread);
}

static struct sched_thread *in_namespace(struct sched_threads *threads, int32_t id, int32_t tid)
{
    threads->in_namespace = true;
    if (tid && !map_get(&threads->by_id, (uint32_t)id))
        map_set_pointer(&threads->by_id, (uint32_t)id, sched_threads_by_tid(threads, tid));
    struct sched_thread *thread = sched_threads_by_id(threads, id);
    if (tid)
        identify(threads, thread, tid);
    return thread;
}

struct sched_thread *sched_threads_of_sample(struct sched_threads *threads, int32_t id,
                                             const struct sample *sample)
{
    /* A sample has the tid 0 outside its namespace, and -1 at the very end of a thread's life. */
    struct sched_thread *thread = UNLIKELY(sample->tid != id && sample->tid >= 0)
                                      ? in_namespace(threads, id, sample->tid)
                                      : sched_threads_by_id(threads, id);
    if (UNLIKELY(thread->task.pid < 0 && sample->pid > 0)) {
        thread->task.pid = sample->pid;
        thread->name_version++;
    }
    return thread;
}

static void forget_if_exited(struct sched_threads *threads, struct map *map, int32_t key)
{
    const struct sched_thread *thread = map_get_pointer(map, (uint32_t)key);
    if (!thread || !thread->has_exited)
        return;
    map_remove(map, (uint32_t)key);
    if (!threads->in_namespace)
        map_remove(map == &threads->by_id ? &threads->by_tid : &threads->by_id, (uint32_t)key);
}

struct sched_thread *sched_threads_observe(struct sched_threads *threads,
                                           const struct sideband *record, const struct task *task)
{
    if (record->type == PERF_RECORD_FORK)
        forget_if_exited(threads, &threads->by_tid, record->tid);
    struct sched_thread *thread = sched_threads_by_tid(threads, record->tid);
    if (record->type == PERF_RECORD_EXIT) {
        thread->has_exited = true;
        return thread;
    }
    thread->task.pid = record->pid;
    thread->name_version++;
    if (task->comm) {
        set_name(threads, thread, task->comm);
        thread->is_named = true;
    }
    if (record->type == PERF_RECORD_FORK) {
        thread->parent = record->parent.pid;
        if (record->time && record->parent.tid > 0)
            sched_threads_by_tid(threads, record->parent.tid)->last_child = thread;
    }
    return thread;
}

struct sched_thread *sched_threads_fork(struct sched_threads *threads, struct sched_thread *parent,
                                        int32_t id)
{
    forget_if_exited(threads, &threads->by_id, id);
    /* The record of a fork comes just before its tracepoint. */
    struct sched_thread *child = STEAL(parent->last_child);
    if (child && threads->in_namespace)
        map_set_pointer(&threads->by_id, (uint32_t)id, child);
    return sched_threads_by_id(threads, id);
}

void sched_thread_suggest_name(struct sched_threads *threads, struct sched_thread *thread,
                               struct tracepoint_bytes comm)
{
    char name[TASK_NAME_SIZE] = "";
    if (comm.size)
        memcpy(name, comm.data, MIN(comm.size, sizeof name - 1));
    if (*name && strcmp(name, thread->task.comm) != 0)
        set_name(threads, thread, name);
}

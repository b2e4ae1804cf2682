#include "profile/system/history.h"

#include "base/cursor.h"
#include "base/intern.h"
#include "profile/system/mapping_kind.h"

#include <stdio.h>

/* Threads and processes are lists of states, newest first. */
struct thread_record {
    struct record_moment since;
    const struct thread_record *older;
    int32_t pid;
    const char *comm;
};

struct process_state {
    struct record_moment since;
    const struct process_state *older;
    struct address_space *space;
    /* Most forked children exec at once, so until it maps something a child looks in its parent's
     * space, as that was at `borrowed_at`. */
    bool borrowed;
    struct record_moment borrowed_at;
};

struct system_history {
    const struct recording *recording;
    struct catalog *catalog;
    struct map threads, processes; /* by tid and by pid */
    struct map deferred;           /* records by cookie */
    struct interner comms;
    VEC(struct address_space *) spaces;
    struct address_space kernel;
    struct binary *kernel_binary;
    bool timed;
    uint64_t version;
    struct arena arena;
};

static void name_thread(struct system_history *history, int32_t pid, int32_t tid, const char *comm,
                        struct record_moment since)
{
    struct thread_record *state = ARENA_NEW(&history->arena, struct thread_record);
    *state = (struct thread_record){.since = since,
                                    .older = map_get_pointer(&history->threads, (uint32_t)tid),
                                    .pid = pid,
                                    .comm = comm ? intern_copy(&history->comms, comm) : NULL};
    map_set_pointer(&history->threads, (uint32_t)tid, state);
}

struct system_history *history_create(const struct recording *recording, struct catalog *catalog)
{
    struct system_history *history = NEW(struct system_history);
    *history = (struct system_history){.recording = recording, .catalog = catalog, .timed = true};
    VEC_FOREACH (event, &recording->events) {
        const struct perf_event_attr *attr = &(*event)->attr.base;
        if (attr->mmap || attr->mmap2 || attr->comm)
            history->timed &= attr->sample_id_all && (attr->sample_type & PERF_SAMPLE_TIME);
    }
    name_thread(history, 0, 0, "swapper", (struct record_moment){0});
    return history;
}

void history_destroy(struct system_history *history)
{
    VEC_FOREACH (space, &history->spaces)
        space_deinit(*space);
    VEC_FREE(&history->spaces);
    space_deinit(&history->kernel);
    map_deinit(&history->threads);
    map_deinit(&history->processes);
    map_deinit(&history->deferred);
    interner_deinit(&history->comms);
    arena_deinit(&history->arena);
    free(history);
}

static struct process_state *begin_process(struct system_history *history, int32_t pid,
                                           struct record_moment since)
{
    struct process_state *state = ARENA_NEW(&history->arena, struct process_state);
    state->since = since;
    state->older = map_get_pointer(&history->processes, (uint32_t)pid);
    map_set_pointer(&history->processes, (uint32_t)pid, state);
    return state;
}

static struct address_space *space_to_change(struct system_history *history, int32_t pid)
{
    struct process_state *state = map_get_pointer(&history->processes, (uint32_t)pid);
    if (!state)
        state = begin_process(history, pid, (struct record_moment){0});
    if (!state->space || state->borrowed) {
        struct address_space *space = ARENA_NEW(&history->arena, struct address_space);
        VEC_PUSH(&history->spaces, space);
        if (state->space)
            space_copy(space, state->space, state->borrowed_at);
        state->space = space;
        state->borrowed = false;
    }
    return state->space;
}

static void apply_mapping(struct system_history *history, const struct sideband *record,
                          struct record_moment now)
{
    uint16_t mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    struct mapping mapping = mapping_from_record(record, history->recording, history->catalog);
    mapping.since = now;
    if (mapping.kind == BINARY_KERNEL && !history->kernel_binary)
        history->kernel_binary = mapping.binary;
    struct address_space *space =
        sideband_is_for_kernel(record) ? &history->kernel : space_to_change(history, record->pid);
    space_map(space, &mapping, &history->arena);
}

static void apply_fork(struct system_history *history, const struct sideband *record,
                       struct record_moment now)
{
    const struct thread_record *parent =
        map_get_pointer(&history->threads, (uint32_t)record->parent.tid);
    name_thread(history, record->pid, record->tid, parent ? parent->comm : NULL, now);
    if (record->pid == record->parent.pid || record->pid != record->tid)
        return;
    const struct process_state *from =
        map_get_pointer(&history->processes, (uint32_t)record->parent.pid);
    struct process_state *child = begin_process(history, record->pid, now);
    /* A recorder sets this flag on the forks that it makes up for running processes. */
    if (from && !(record->misc & PERF_RECORD_MISC_FORK_EXEC)) {
        child->space = from->space;
        child->borrowed = true;
        child->borrowed_at = from->borrowed ? from->borrowed_at : now;
    }
}

void history_apply(struct system_history *history, const struct sideband *record, uint64_t position)
{
    struct record_moment now = {history->timed ? record->time : 0, position};
    history->version++;
    switch (record->type) {
    case PERF_RECORD_KSYMBOL:
        if (!(record->ksymbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
            apply_mapping(history, record, now);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        apply_mapping(history, record, now);
        break;
    case PERF_RECORD_COMM:
        name_thread(history, record->pid, record->tid, record->comm, now);
        if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
            begin_process(history, record->pid, now);
        break;
    case PERF_RECORD_FORK:
        apply_fork(history, record, now);
        break;
    default:
        break;
    }
}

struct task_view history_task(const struct system_history *history, int32_t pid, int32_t tid,
                              struct record_moment moment)
{
    struct task_view view = {.task = {.pid = pid, .tid = tid}, .moment = moment};
    /* Before its first name, a thread goes by that name. */
    const struct thread_record *thread = map_get_pointer(&history->threads, (uint32_t)tid);
    view.is_latest = !thread || moment_reached(thread->since, moment);
    for (; thread; thread = thread->older) {
        view.task.comm = thread->comm ? thread->comm : view.task.comm;
        if (moment_reached(thread->since, moment))
            break;
    }
    const struct process_state *process = map_get_pointer(&history->processes, (uint32_t)pid);
    view.is_latest &= !process || (!process->borrowed && moment_reached(process->since, moment));
    while (process && !moment_reached(process->since, moment))
        process = process->older;
    if (process) {
        view.space = process->space;
        if (process->borrowed)
            view.moment = process->borrowed_at;
    }
    return view;
}

uint64_t history_version(const struct system_history *history)
{
    return history->version;
}

const struct address_space *history_kernel(const struct system_history *history)
{
    return &history->kernel;
}

struct binary *history_kernel_binary(const struct system_history *history)
{
    return history->kernel_binary;
}

bool history_is_timed(const struct system_history *history)
{
    return history->timed;
}

/* The body is a cookie, a count and that many addresses. */
static struct cursor deferred_body(const void *record)
{
    struct cursor cursor = cursor_over(record, record_header(record).size, NULL, 0);
    cursor_bytes(&cursor, sizeof(struct perf_event_header));
    return cursor;
}

void history_add_deferred(struct system_history *history, const void *record)
{
    struct cursor cursor = deferred_body(record);
    map_set_pointer(&history->deferred, cursor_u64(&cursor), record);
}

void history_forget_deferred(struct system_history *history)
{
    map_clear(&history->deferred);
}

const record_word *history_deferred(const struct system_history *history, uint64_t cookie,
                                    size_t *count)
{
    const void *record = map_get_pointer(&history->deferred, cookie);
    if (!record)
        return NULL;
    struct cursor cursor = deferred_body(record);
    cursor_u64(&cursor);
    *count = cursor_u64(&cursor);
    return cursor_array(&cursor, *count, sizeof(record_word));
}

const char *task_name(const struct task *task, char buffer[TASK_NAME_SIZE])
{
    if (task->comm)
        return task->comm;
    (void)snprintf(buffer, TASK_NAME_SIZE, ":%d", task->tid);
    return buffer;
}

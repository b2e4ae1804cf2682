#include "profile/system/history.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "capture/ring/ring_record.h"
#include "profile/system/mapping_kind.h"
#include "profile/system/vanished_threads.h"
#include "runtime/tracker.h"

#include <stdio.h>

/* A thread is still sampled for a while after its exit record, as it frees its memory. */
#define DYING_NS (200 * NS_PER_MS)

enum {
    FEWEST_RECORDS_TO_FORGET = 20000
};

/* A live recording's mapping records are kept, newest first. A child shares its parent's. */
struct kept_mapping {
    const struct kept_mapping *older;
    uint64_t range;     /* a hash of the start and the size */
    const void *record; /* NULL if the range was given up */
};

struct thread_record {
    struct timeline_entry entry;
    int32_t pid;
    bool exited;
    uint64_t exited_at;
    const char *comm;
};

struct process_state {
    struct timeline_entry entry;
    struct address_space *space;
    /* Most forked children exec at once, so until it maps something a child looks in its parent's
     * space, as that was at `borrowed_at`. */
    bool borrowed;
    struct record_moment borrowed_at;
    const struct kept_mapping *kept;
    const struct binary *program; /* the first file whose code it mapped */
    int32_t program_pid;          /* of who did: itself or an ancestor */
    struct runtime_process *runtime;
};

struct system_history {
    const struct recording *recording;
    struct catalog *catalog;
    struct runtime_tracker *runtimes; /* NULL unless they are followed */
    struct map threads, processes;    /* by tid and by pid */
    struct map deferred;              /* records by cookie */
    struct map cgroups;               /* paths by id */
    struct vanished_threads vanished;
    struct interner comms, past_comms;
    VEC(struct address_space *) spaces;
    struct address_space kernel;
    const struct kept_mapping *kernel_kept;
    struct binary *kernel_binary;
    bool timed;
    uint64_t version, forget_at, last_time;
    struct arena arena;
};

static void name_thread(struct system_history *history, int32_t pid, int32_t tid, const char *comm,
                        struct record_moment since)
{
    struct thread_record *state = ARENA_NEW(&history->arena, struct thread_record);
    *state = (struct thread_record){.pid = pid,
                                    .comm = comm ? intern_copy(&history->comms, comm) : NULL};
    timeline_add(&state->entry, map_get_pointer(&history->threads, (uint32_t)tid), since);
    /* Before its first name, a thread goes by that name. */
    for (struct thread_record *older = (void *)state->entry.older; comm && older && !older->comm;
         older = (void *)older->entry.older)
        older->comm = state->comm;
    map_set_pointer(&history->threads, (uint32_t)tid, state);
}

struct system_history *history_create(const struct recording *recording, struct catalog *catalog)
{
    struct system_history *history = NEW(struct system_history);
    *history = (struct system_history){.recording = recording,
                                       .catalog = catalog,
                                       .timed = true,
                                       .forget_at = FEWEST_RECORDS_TO_FORGET};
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
    if (!history)
        return;
    runtime_tracker_destroy(history->runtimes);
    VEC_FOREACH (space, &history->spaces)
        space_deinit(*space);
    VEC_FREE(&history->spaces);
    space_deinit(&history->kernel);
    map_deinit(&history->threads);
    map_deinit(&history->processes);
    map_deinit(&history->deferred);
    map_deinit(&history->cgroups);
    map_deinit(&history->vanished.missed_at);
    interner_deinit(&history->comms);
    interner_deinit(&history->past_comms);
    arena_deinit(&history->arena);
    free(history);
}

void history_follow_runtimes(struct system_history *history)
{
    history->runtimes =
        runtime_tracker_create(catalog_functions(history->catalog), history->recording);
}

void history_poll_runtimes(struct system_history *history)
{
    runtime_tracker_poll(history->runtimes);
}

static struct process_state *begin_process(struct system_history *history, int32_t pid,
                                           struct record_moment since)
{
    struct process_state *state = ARENA_NEW(&history->arena, struct process_state);
    struct process_state *older = map_get_pointer(&history->processes, (uint32_t)pid);
    if (older && older->runtime)
        older->runtime->replaced = true;
    timeline_add(&state->entry, older ? &older->entry : NULL, since);
    map_set_pointer(&history->processes, (uint32_t)pid, state);
    return state;
}

static struct process_state *latest_process(struct system_history *history, int32_t pid)
{
    struct process_state *state = map_get_pointer(&history->processes, (uint32_t)pid);
    return state ? state : begin_process(history, pid, (struct record_moment){0});
}

static struct address_space *space_to_change(struct system_history *history, int32_t pid)
{
    struct process_state *state = latest_process(history, pid);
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

static void keep_mapping(struct system_history *history, const struct sideband *record, int32_t pid,
                         bool given_up)
{
    const struct kept_mapping **newest = sideband_is_for_kernel(record)
                                             ? &history->kernel_kept
                                             : &latest_process(history, pid)->kept;
    struct kept_mapping *kept = ARENA_NEW(&history->arena, struct kept_mapping);
    kept->older = *newest;
    kept->range = record->type == PERF_RECORD_KSYMBOL
                      ? hash_u64(record->ksymbol.start) ^ record->ksymbol.size
                      : hash_u64(record->mmap.start) ^ record->mmap.size;
    /* Without a catalog this may be moved text, which a reader tells by the file that it covers. */
    if (record->type != PERF_RECORD_KSYMBOL && mapping_is_anonymous(record))
        kept->range = ~kept->range;
    if (!given_up)
        kept->record =
            arena_copy(&history->arena, record->record, record_header(record->record).size);
    *newest = kept;
}

static void apply_mapping(struct system_history *history, const struct sideband *record,
                          int32_t pid, struct record_moment now)
{
    uint16_t mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    bool given_up = record->type == PERF_RECORD_KSYMBOL &&
                    (record->ksymbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
    if (history->recording->origin.live)
        keep_mapping(history, record, pid, given_up);
    if (given_up || !history->catalog)
        return;
    bool in_kernel = sideband_is_for_kernel(record);
    struct address_space *space = in_kernel ? &history->kernel : space_to_change(history, pid);
    struct process_state *process = in_kernel ? NULL : latest_process(history, pid);
    struct mapping mapping = mapping_from_record(record, history->recording, history->catalog);
    mapping.since = now;
    if (mapping.kind == BINARY_KERNEL && !history->kernel_binary)
        history->kernel_binary = mapping.binary;
    if (process && !process->program && mapping.is_code) {
        process->program = mapping.binary;
        process->program_pid = pid;
    }
    if (process && mapping.kind == BINARY_JIT && process->program_pid != pid)
        binary_inherit_runtime(mapping.binary, process->program_pid);
    if (history->runtimes && process && !process->runtime && mapping.is_code)
        process->runtime = runtime_tracker_map(history->runtimes, pid, mapping.binary,
                                               mapping.start, mapping.start - mapping.bias);
    space_map(space, &mapping, &history->arena);
}

static bool only_moves_text(const struct system_history *history, const struct sideband *record)
{
    const struct process_state *process =
        map_get_pointer(&history->processes, (uint32_t)record->pid);
    if (!process || !process->space || sideband_is_for_kernel(record))
        return false;
    struct record_moment latest = {0, UINT64_MAX};
    return mapping_is_moved_text(record, process->space,
                                 process->borrowed ? process->borrowed_at : latest,
                                 process->program);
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
        child->kept = from->kept;
        child->program = from->program;
        child->program_pid = from->program_pid;
        child->borrowed = true;
        child->borrowed_at = from->borrowed ? from->borrowed_at : now;
        if (from->runtime)
            child->runtime = runtime_tracker_fork(history->runtimes, from->runtime, record->pid);
    }
}

static void apply_exit(struct system_history *history, const struct sideband *record)
{
    if (!map_get(&history->threads, (uint32_t)record->tid))
        name_thread(history, record->pid, record->tid, NULL, (struct record_moment){0});
    struct thread_record *thread = map_get_pointer(&history->threads, (uint32_t)record->tid);
    thread->exited = true;
    thread->exited_at = record->time;
}

static void apply_names(struct system_history *history, const void *record)
{
    const struct perf_event_header *header = record;
    if (history->catalog)
        catalog_add_names(history->catalog, &history->recording->origin, header + 1,
                          record_header(record).size - sizeof *header);
}

void history_apply(struct system_history *history, const struct sideband *record, uint64_t position)
{
    struct record_moment now = {history->timed ? record->time : 0, position};
    switch (record->type) {
    case PERF_RECORD_KSYMBOL:
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (!only_moves_text(history, record))
            apply_mapping(history, record, record->pid, now);
        break;
    case PERF_RECORD_COMM:
        name_thread(history, record->pid, record->tid, record->comm, now);
        if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
            begin_process(history, record->pid, now);
        break;
    case PERF_RECORD_FORK:
        apply_fork(history, record, now);
        break;
    case PERF_RECORD_EXIT:
        apply_exit(history, record);
        break;
    case PERF_RECORD_CGROUP:
        map_set_pointer(&history->cgroups, record->cgroup.id,
                        arena_strdup(&history->arena, record->cgroup.path));
        break;
    case RECORD_NAMES:
        apply_names(history, record->record);
        break;
    default:
        return;
    }
    history->version++;
    history->last_time = MAX(history->last_time, record->time);
}

/* Only the last record of each range: JIT compilers map the same ranges over and over. The trailer
 * names the process, but an inherited mapping's body still names the one that made it. */
static void write_mappings(const struct kept_mapping *kept, int32_t pid, struct out *records)
{
    AUTO(map_deinit) struct map seen = {0};
    AUTO_VEC VEC(const void *) latest = {0};
    for (; kept; kept = kept->older)
        if (!(*map_at(&seen, kept->range))++ && kept->record)
            VEC_PUSH(&latest, kept->record);
    struct record_trailer trailer = {.pid = pid, .tid = MAX(pid, 0)};
    while (latest.count) {
        const void *record = latest.items[--latest.count];
        out_bytes(records, record, record_header(record).size - sizeof trailer);
        out_bytes(records, &trailer, sizeof trailer);
    }
}

/* Threads that exited after `horizon` are written too, with their exits. */
static void write_threads_since(const struct system_history *history, uint64_t horizon,
                                struct out *records)
{
    enum {
        HAD_THREAD = 1,
        HAS_THREAD = 2
    };
    AUTO(map_deinit) struct map states = {0};
    MAP_FOREACH (slot, &history->threads) {
        const struct thread_record *thread = map_slot_pointer(slot);
        struct record_trailer trailer = {.pid = thread->pid, .tid = (int32_t)slot->key};
        bool stays = !thread->exited || thread->exited_at > horizon;
        *map_at(&states, (uint32_t)thread->pid) |= stays ? HAS_THREAD : HAD_THREAD;
        if (stays && thread->comm && trailer.tid)
            record_put(records, PERF_RECORD_COMM, 0, &trailer, 2 * sizeof(int32_t), thread->comm,
                       &trailer);
        /* The ids, each with its parent's, and a time. */
        const int32_t body[6] = {trailer.pid, 0, trailer.tid};
        if (stays && thread->exited)
            record_put(records, PERF_RECORD_EXIT, 0, body, sizeof body, NULL, &trailer);
    }
    write_mappings(history->kernel_kept, -1, records);
    MAP_FOREACH (slot, &history->processes) {
        const struct process_state *process = map_slot_pointer(slot);
        if (map_get(&states, slot->key) != HAD_THREAD)
            write_mappings(process->kept, (int32_t)slot->key, records);
    }
}

void history_write_present(const struct system_history *history, struct out *records)
{
    size_t at = records->length;
    write_threads_since(history, UINT64_MAX, records);
    /* Readers of a file go by the body. */
    while (at < records->length) {
        struct perf_event_header header = record_header(records->data + at);
        if (header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_MMAP2)
            memcpy(records->data + at + sizeof header,
                   records->data + at + header.size - sizeof(struct record_trailer),
                   2 * sizeof(int32_t));
        at += header.size;
    }
}

bool history_should_forget(const struct system_history *history)
{
    return history->version >= history->forget_at ||
           (history->runtimes && runtime_tracker_should_sweep(history->runtimes));
}

static struct vanished_threads end_vanished_threads(struct system_history *history)
{
    MAP_FOREACH (slot, &history->processes)
        if (!map_get(&history->threads, slot->key))
            name_thread(history, (int32_t)slot->key, (int32_t)slot->key, NULL,
                        (struct record_moment){0});
    struct vanished_threads vanished = {0};
    MAP_FOREACH (slot, &history->threads) {
        struct thread_record *thread = map_slot_pointer(slot);
        thread->exited =
            thread->exited || thread_has_vanished(&history->vanished, &vanished, history->recording,
                                                  (int32_t)slot->key, history->last_time);
    }
    return vanished;
}

void history_forget(struct system_history *history)
{
    struct vanished_threads vanished = end_vanished_threads(history);
    AUTO(out_deinit) struct out records = {0};
    write_threads_since(history, history->last_time - MIN(history->last_time, DYING_NS), &records);

    /* Others point at the history, so its contents are swapped. */
    AUTO_PTR(history_destroy)
    struct system_history *past = history_create(history->recording, history->catalog);
    struct system_history empty = *past;
    *past = *history;
    *history = empty;
    history->vanished = vanished;
    history->deferred = past->deferred;
    past->deferred = (struct map){0};
    history->past_comms = past->comms;
    past->comms = (struct interner){0};
    size_t present = 0;
    for (size_t at = 0; at < records.length; at += record_header(records.data + at).size) {
        struct sideband record;
        BUG_UNLESS(!sideband_decode(history->recording, records.data + at, 0, &record));
        if (record.type == PERF_RECORD_COMM || record.type == PERF_RECORD_EXIT)
            history_apply(history, &record, 0);
        else
            apply_mapping(history, &record, record.writer_pid, (struct record_moment){0});
        present++;
    }
    MAP_FOREACH (slot, &history->processes) {
        struct process_state *process = map_slot_pointer(slot);
        const struct process_state *before = latest_process(past, (int32_t)slot->key);
        process->program = before->program;
        if ((process->runtime = before->runtime))
            process->runtime->wanted = true;
    }
    if ((history->runtimes = STEAL(past->runtimes)))
        runtime_tracker_sweep(history->runtimes);
    history->version = past->version + 1;
    history->forget_at += history->version + present;
}

void history_adopt_task(struct system_history *history, struct task *task)
{
    if (task->comm)
        task->comm = intern_copy(&history->comms, task->comm);
}

struct task_view history_task(const struct system_history *history, int32_t pid, int32_t tid,
                              struct record_moment moment)
{
    struct task_view view = {.task = {.pid = pid, .tid = tid}, .moment = moment};
    const struct timeline_entry *names = map_get_pointer(&history->threads, (uint32_t)tid);
    const struct thread_record *thread = timeline_at(names, moment);
    view.is_latest = !names || moment_reached(names->since, moment);
    view.task.comm = thread ? thread->comm : NULL;
    const struct timeline_entry *lives = map_get_pointer(&history->processes, (uint32_t)pid);
    const struct process_state *process = timeline_at(lives, moment);
    view.is_latest &= !process || (!process->borrowed && moment_reached(lives->since, moment));
    if (process && moment_reached(process->entry.since, moment)) {
        view.space = process->space;
        view.runtime = process->runtime;
        if (process->borrowed)
            view.moment = process->borrowed_at;
    }
    return view;
}

const char *history_cgroup(const struct system_history *history, uint64_t id)
{
    return map_get_pointer(&history->cgroups, id);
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

#include "record/saving/jit_watcher.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "record/saving/cached_jit.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

#define TICK_NS (10 * NS_PER_MS)

enum {
    TICKS_PER_SEARCH = 10, /* for a map that is not there yet, and for a process that has gone */
    REST_FACTOR = 50,      /* with many processes, it rests this much longer than it worked */
    DESCRIPTORS_EACH = 4,
};

struct watched_process {
    struct cached_jit files;
    uint32_t pid_reuses;
    uint64_t since; /* when it took a pid that another had */
    bool is_held;   /* by descriptors; else its files are sought by name when it ends */
    bool has_exited, has_ended, is_replaced;
    uint64_t last_time; /* of a record that told of it, or of its replacement */
    bool is_stored;     /* for the last time */
    bool is_awaited;    /* by a thread that has let go of the lock */
    char *dump_path;
    bool has_files;
};

struct jit_watcher {
    jit_copy_listener *listener;
    void *context;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t changed;
    bool stopping;
    VEC(struct watched_process *) all, running, ended;
    struct map by_pid; /* the latest */
    size_t held, storing;
};

struct jit_watcher *jit_watcher_create(jit_copy_listener *listener, void *context)
{
    struct jit_watcher *watcher = NEW(struct jit_watcher);
    watcher->listener = listener;
    watcher->context = context;
    return watcher;
}

static void process_destroy(struct watched_process *process)
{
    cached_jit_deinit(&process->files);
    free(process->dump_path);
    free(process);
}

void jit_watcher_destroy(struct jit_watcher *watcher)
{
    pthread_mutex_lock(&watcher->lock);
    watcher->stopping = true;
    pthread_cond_broadcast(&watcher->changed);
    pthread_mutex_unlock(&watcher->lock);
    if (watcher->has_thread)
        pthread_join(watcher->thread, NULL);
    VEC_FOREACH (process, &watcher->all)
        process_destroy(*process);
    VEC_FREE(&watcher->all);
    VEC_FREE(&watcher->running);
    VEC_FREE(&watcher->ended);
    map_deinit(&watcher->by_pid);
    free(watcher);
}

static void open_files(struct watched_process *process)
{
    if (!process->is_held) {
        cached_jit_reopen(&process->files);
        if (process->dump_path)
            cached_jit_open_dump(&process->files, process->dump_path);
    }
    cached_jit_open_map(&process->files);
    cached_jit_time_map(&process->files);
    process->has_files |= process->files.map_fd >= 0 || process->files.dump_fd >= 0;
}

static void copy_files(struct jit_watcher *watcher, struct watched_process *process)
{
    struct cached_jit *files = &process->files;
    if (!watcher->listener || (files->map_fd < 0 && files->dump_fd < 0))
        return;
    uint64_t added = 0;
    struct error *outcome = cached_jit_store(files, &added);
    if (outcome || added)
        watcher->listener(watcher->context, outcome, added);
}

static void end_process(struct jit_watcher *watcher, struct watched_process *process)
{
    if (process->has_ended)
        return;
    /* By now a map of that name may be the next process's. */
    if (process->is_held && (!process->is_replaced || process->files.map_fd < 0))
        open_files(process);
    process->has_ended = true;
    VEC_PUSH(&watcher->ended, process);
}

/* A jitdump can take long to copy, so the lock is let go. Nobody else touches these processes. */
static void store_ended(struct jit_watcher *watcher)
{
    while (watcher->ended.count) {
        struct watched_process *process = watcher->ended.items[--watcher->ended.count];
        if (!process->is_held)
            open_files(process);
        watcher->storing++;
        pthread_mutex_unlock(&watcher->lock);
        copy_files(watcher, process);
        pthread_mutex_lock(&watcher->lock);
        watcher->storing--;
        cached_jit_close(&process->files);
        cached_jit_drop_log(&process->files);
        watcher->held -= process->is_held;
        process->is_held = false;
        process->is_stored = true;
        pthread_cond_broadcast(&watcher->changed);
    }
}

static void finish_storing(struct jit_watcher *watcher)
{
    for (store_ended(watcher); watcher->storing; store_ended(watcher))
        pthread_cond_wait(&watcher->changed, &watcher->lock);
}

static void check_process(struct jit_watcher *watcher, struct watched_process *process,
                          bool searches)
{
    if ((searches || process->has_exited) && kill(process->files.process.pid, 0) != 0 &&
        errno == ESRCH) {
        end_process(watcher, process);
        return;
    }
    if (searches && process->is_held && process->files.map_fd < 0)
        cached_jit_open_map(&process->files);
    cached_jit_time_map(&process->files);
}

static void *watch(void *argument)
{
    struct jit_watcher *watcher = argument;
    LOCK_SCOPE(&watcher->lock);
    for (uint64_t tick = 0; !watcher->stopping; tick++) {
        uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        size_t kept = 0;
        bool has_map = false;
        VEC_FOREACH (process, &watcher->running) {
            if (!(*process)->has_ended)
                check_process(watcher, *process, tick % TICKS_PER_SEARCH == 0);
            if ((*process)->has_ended)
                continue;
            has_map |= (*process)->files.map_fd >= 0 || (*process)->has_exited;
            watcher->running.items[kept++] = *process;
        }
        watcher->running.count = kept;
        uint64_t ticks = has_map ? 1 : TICKS_PER_SEARCH - tick % TICKS_PER_SEARCH;
        uint64_t rest = REST_FACTOR * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began);
        uint64_t then =
            clock_ns(CLOCK_REALTIME) + MAX(ticks * TICK_NS, MIN(rest, TICKS_PER_SEARCH * TICK_NS));
        tick += ticks - 1;
        store_ended(watcher);
        if (watcher->stopping)
            break;
        pthread_cond_timedwait(
            &watcher->changed, &watcher->lock,
            &(struct timespec){(time_t)(then / NS_PER_S), (long)(then % NS_PER_S)});
    }
    return NULL;
}

/* A quarter of the descriptors is the most that JIT files take from the events and the binaries. */
static bool may_hold_more(const struct jit_watcher *watcher)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           watcher->held * DESCRIPTORS_EACH < limit.rlim_cur / 4;
}

static struct watched_process *begin_process(struct jit_watcher *watcher, int pid,
                                             const struct watched_process *earlier)
{
    struct watched_process *process = NEW(struct watched_process);
    *process = (struct watched_process){.pid_reuses = earlier ? earlier->pid_reuses + 1 : 0,
                                        .since = earlier ? earlier->last_time : 0,
                                        .is_held = may_hold_more(watcher)};
    cached_jit_init(&process->files, pid);
    watcher->held += process->is_held;
    if (!process->is_held)
        cached_jit_close(&process->files);
    VEC_PUSH(&watcher->all, process);
    VEC_PUSH(&watcher->running, process);
    map_set_pointer(&watcher->by_pid, (uint32_t)pid, process);
    if (!watcher->has_thread) {
        AUTO_PTR(error_free) struct error *error = thread_start(&watcher->thread, watch, watcher);
        watcher->has_thread = !error;
    }
    return process;
}

void jit_watcher_add(struct jit_watcher *watcher, const struct sideband *mapping,
                     const char *dump_path)
{
    int pid = mapping->pid;
    LOCK_SCOPE(&watcher->lock);
    struct watched_process *process = map_get_pointer(&watcher->by_pid, (uint32_t)pid);
    if (!process || process->is_replaced)
        process = begin_process(watcher, pid, process);
    process->last_time = mapping->time;
    if (process->has_ended && !dump_path)
        return;
    process->is_awaited = true;
    if (process->has_ended)
        finish_storing(watcher);
    process->is_awaited = false;
    if (dump_path) {
        free(process->dump_path);
        process->dump_path = xstrdup(dump_path);
    }
    if (process->has_ended) { /* the record came after the end */
        process->files.map_size = process->files.growth.count = 0;
        process->is_stored = false;
        VEC_PUSH(&watcher->ended, process);
        return;
    }
    if (dump_path && process->is_held)
        cached_jit_open_dump(&process->files, dump_path);
    if (process->is_held && process->files.map_fd < 0) {
        cached_jit_open_map(&process->files);
        cached_jit_time_map(&process->files);
        if (process->files.map_fd >= 0)
            pthread_cond_broadcast(&watcher->changed);
    }
}

void jit_watcher_observe(struct jit_watcher *watcher, const struct sideband *record)
{
    if (record->pid != record->tid)
        return;
    LOCK_SCOPE(&watcher->lock);
    struct watched_process *process = map_get_pointer(&watcher->by_pid, (uint32_t)record->pid);
    if (!process || process->is_replaced)
        return;
    if (record->type == PERF_RECORD_EXIT) {
        process->has_exited = true;
        process->last_time = record->time;
        if (!process->has_ended && process->is_held && process->files.map_fd < 0)
            cached_jit_open_map(&process->files);
        pthread_cond_broadcast(&watcher->changed);
    } else if (!(record->misc & PERF_RECORD_MISC_FORK_EXEC)) {
        process->is_replaced = true;
        process->last_time = record->time;
        end_process(watcher, process);
    }
}

void jit_watcher_describe(struct jit_watcher *watcher, struct names_section *section)
{
    LOCK_SCOPE(&watcher->lock);
    static const map_growth_vec untimed;
    finish_storing(watcher);
    VEC_FOREACH (each, &watcher->all) {
        struct watched_process *process = *each;
        if (!process->has_ended) {
            open_files(process);
            copy_files(watcher, process);
            if (!process->is_held)
                cached_jit_close(&process->files);
        }
        /* An entry without an id or growth says that a map which is older than the recording is
         * not this process's. */
        const map_growth_vec *growth = &process->files.growth;
        if (process->files.was_rewritten && !process->files.kept.size)
            growth = &untimed; /* it is the log's, which was not kept */
        uint64_t clock_offset = process->dump_path ? process->files.process.clock_offset : 0;
        if (!process->files.kept.size && !growth->count && !process->pid_reuses && !clock_offset &&
            (process->has_files || !process->files.seen_alive))
            continue;
        struct named_binary *named =
            names_section_add(section, &(struct binary_key){.kind = BINARY_JIT,
                                                            .path = "",
                                                            .pid = process->files.process.pid,
                                                            .pid_reuses = process->pid_reuses});
        named->kept = process->files.kept;
        named->is_prefix = !process->has_ended && named->kept.size;
        memcpy(named->kept_sizes, process->files.kept_sizes, sizeof named->kept_sizes);
        named->since = process->since;
        named->clock_offset = clock_offset;
        named->growth.count = 0;
        VEC_FOREACH (step, growth)
            VEC_PUSH(&named->growth, *step);
    }
}

static bool is_forgettable(const struct watched_process *process, const struct map *pids,
                           uint64_t horizon)
{
    return process->is_stored && !process->is_awaited && process->last_time < horizon &&
           (process->is_replaced || !map_get(pids, (uint32_t)process->files.process.pid));
}

void jit_watcher_forget(struct jit_watcher *watcher, const struct map *pids, uint64_t time,
                        uint64_t horizon)
{
    LOCK_SCOPE(&watcher->lock);
    size_t kept = 0;
    watcher->running.count = 0;
    map_clear(&watcher->by_pid);
    VEC_FOREACH (each, &watcher->all) {
        struct watched_process *process = *each;
        if (is_forgettable(process, pids, horizon)) {
            process_destroy(process);
            continue;
        }
        uint32_t pid = (uint32_t)process->files.process.pid;
        const struct watched_process *earlier = map_get_pointer(&watcher->by_pid, pid);
        process->pid_reuses = earlier ? earlier->pid_reuses + 1 : 0;
        /* The next file's first records have no time, and describe those that had begun. */
        if (!earlier || process->since <= time)
            process->since = 0;
        map_set_pointer(&watcher->by_pid, pid, process);
        watcher->all.items[kept++] = process;
        if (process->has_ended)
            continue;
        VEC_PUSH(&watcher->running, process);
        cached_jit_forget_growth(&process->files);
    }
    watcher->all.count = kept;
}

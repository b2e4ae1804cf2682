#include "capture/coverage/privileged_exec.h"

#include "base/clock.h"
#include "base/proc.h"
#include "capture/synthesize.h"

enum {
    MOST_REMEMBERED = 1024,
    MOST_ATTEMPTS = 8,
    MOST_NAPS = 100,
    NAP_US = 100
};

void privileged_execs_deinit(struct privileged_execs *execs)
{
    map_deinit(&execs->attached_at);
    map_deinit(&execs->unmapped);
    VEC_FREE(&execs->detached);
    VEC_FREE(&execs->unfollowed);
}

/* It came from counters that have been replaced since. */
static bool is_stale(const struct privileged_execs *execs, const struct task_record *exit)
{
    return exit->time < map_get(&execs->attached_at, (uint32_t)exit->pid);
}

bool privileged_execs_claim(struct privileged_execs *execs, const void *record)
{
    struct perf_event_header header = record_header(record);
    bool executes = header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC;
    if (!executes && header.type != PERF_RECORD_MMAP2 && header.type != PERF_RECORD_EXIT)
        return false;
    uint32_t pid; /* leads the body of all three */
    memcpy(&pid, (const char *)record + sizeof header, sizeof pid);
    if (executes) {
        *map_at(&execs->unmapped, pid) = 1;
        return false;
    }
    const struct task_record *exit = header.type == PERF_RECORD_EXIT ? record : NULL;
    if (exit && exit->tid != exit->pid)
        return false;
    bool is_false = exit && (map_get(&execs->unmapped, pid) || is_stale(execs, exit));
    map_remove(&execs->unmapped, pid);
    if (is_false)
        VEC_PUSH(&execs->detached, *exit);
    else if (exit)
        map_remove(&execs->attached_at, pid);
    return is_false;
}

/* They are listed first, since what starts later inherits its events. */
static void list_family(pid_t pid, bool inherit, thread_vec *threads)
{
    if (!inherit) {
        VEC_PUSH(threads, (struct target_thread){pid, pid});
        return;
    }
    process_list_threads(pid, threads);
    threads_add_descendants(threads);
}

static void describe(const thread_vec *threads, const struct counter_set *tracking, uint64_t time,
                     struct out *records)
{
    AUTO(synthesizer_deinit)
    struct synthesizer synthesizer = {
        .id = tracking->first_id, .time = time, .data_mappings = tracking->attr.mmap_data};
    VEC_FOREACH (thread, threads) {
        /* The first has its name from the record of its exec. */
        if (thread != threads->items)
            synthesize_threads(&synthesizer, thread, 1);
        if (thread->pid == thread->tid)
            synthesize_mappings(&synthesizer, thread->pid, thread->tid);
    }
    out_move(records, &synthesizer.records);
}

/* Tells one program of a thread from the next, once its exec is done. 0 if it has ended. */
static uint64_t program_identity(struct target_thread thread)
{
    struct proc_stat stat;
    for (int left = MOST_NAPS; proc_stat_read(thread.pid, thread.tid, &stat); left--) {
        if (stat.code_end || !left || strchr("ZX", stat.state))
            return stat.stack_start;
        usleep(NAP_US);
    }
    return 0;
}

/* Another exec in the middle of this takes away the counters that are open so far, and no record
 * tells of it before the last one is open. */
static void attach_between_execs(struct privileged_execs *execs, struct target_thread thread)
{
    AUTO_VEC u64_vec counts = counters_count(execs->counters);
    for (int left = MOST_ATTEMPTS;; left--) {
        uint64_t before = program_identity(thread);
        AUTO_PTR(error_free) struct error *error = counters_attach_running(execs->counters, thread);
        if (error)
            return;
        if (thread.pid == thread.tid)
            *map_at(&execs->attached_at, (uint32_t)thread.pid) = clock_ns(execs->clock);
        if (!left || program_identity(thread) == before)
            return;
        counters_close_since(execs->counters, &counts);
    }
}

static bool follow(struct privileged_execs *execs, const struct task_record *exit, uint64_t time,
                   struct out *records)
{
    const struct counter_set *tracking = &VEC_LAST(&execs->counters->sets);
    AUTO_VEC thread_vec threads = {0};
    size_t before = tracking->counters.count;
    list_family(exit->pid, tracking->attr.inherit, &threads);
    bool is_attached = is_stale(execs, exit);
    for (size_t i = 0; i < threads.count && !is_attached; i++) {
        attach_between_execs(execs, threads.items[i]);
        if (tracking->counters.count == before) {
            map_remove(&execs->attached_at, (uint32_t)exit->pid);
            return false;
        }
    }
    describe(&threads, tracking, time, records);
    return threads.count;
}

void privileged_execs_follow(struct privileged_execs *execs, uint64_t time, struct out *records)
{
    VEC_FOREACH (exit, &execs->detached) {
        if (follow(execs, exit, time, records))
            continue;
        exit->trailer.time = time;
        out_bytes(records, exit, sizeof *exit);
        if (execs->unfollowed.count == MOST_REMEMBERED)
            privileged_execs_forget_ended(execs);
        VEC_PUSH(&execs->unfollowed, exit->pid);
        struct proc_stat stat;
        execs->refusals += proc_stat_read(exit->pid, exit->pid, &stat) && stat.state != 'Z';
    }
    execs->detached.count = 0;
}

void privileged_execs_forget_ended(struct privileged_execs *execs)
{
    size_t kept = 0;
    struct proc_stat stat;
    VEC_FOREACH (pid, &execs->unfollowed)
        if (proc_stat_read(*pid, *pid, &stat))
            execs->unfollowed.items[kept++] = *pid;
    execs->unfollowed.count = kept;
}

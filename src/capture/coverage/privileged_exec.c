#include "capture/coverage/privileged_exec.h"

#include "base/proc.h"
#include "capture/synthesize.h"

enum {
    MOST_REMEMBERED = 1024
};

void privileged_execs_deinit(struct privileged_execs *execs)
{
    map_deinit(&execs->unmapped);
    VEC_FREE(&execs->detached);
    VEC_FREE(&execs->unfollowed);
}

bool privileged_execs_claim(struct privileged_execs *execs, const void *record)
{
    struct perf_event_header header = record_header(record);
    bool executes = header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC;
    if (!executes && header.type != PERF_RECORD_MMAP2 && header.type != PERF_RECORD_EXIT)
        return false;
    uint32_t pid; /* leads the body of all three */
    memcpy(&pid, (const char *)record + sizeof header, sizeof pid);
    if (executes)
        *map_at(&execs->unmapped, pid) = 1;
    if (executes || !map_get(&execs->unmapped, pid))
        return false;
    map_remove(&execs->unmapped, pid);
    if (header.type == PERF_RECORD_EXIT)
        VEC_PUSH(&execs->detached, *(const struct task_record *)record);
    return header.type == PERF_RECORD_EXIT;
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

static bool follow(struct counters *counters, pid_t pid, uint64_t time, struct out *records)
{
    const struct counter_set *tracking = &VEC_LAST(&counters->sets);
    AUTO_VEC thread_vec threads = {0};
    size_t before = tracking->counters.count;
    list_family(pid, tracking->attr.inherit, &threads);
    VEC_FOREACH (thread, &threads) {
        AUTO_PTR(error_free) struct error *error = counters_attach_running(counters, *thread);
        if (tracking->counters.count == before)
            return false;
    }
    describe(&threads, tracking, time, records);
    return threads.count;
}

void privileged_execs_follow(struct privileged_execs *execs, uint64_t time, struct out *records)
{
    VEC_FOREACH (exit, &execs->detached) {
        if (follow(execs->counters, exit->pid, time, records))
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

#include "base/file.h"
#include "stap/probes/dispatch.h"

static bool runs_program(struct stap_dispatcher *dispatcher, const char *running,
                         const char *wanted)
{
    uint64_t *known =
        map_at(&dispatcher->programs, hash_u64((uintptr_t)running) + (uintptr_t)wanted);
    if (!*known) {
        bool by_name = !strchr(wanted, '/') && text_equals(wanted, path_basename(running));
        *known = 1 + (by_name || text_equals(running, wanted) || same_file(running, wanted));
    }
    return *known - 1;
}

bool dispatcher_admits(struct stap_dispatcher *dispatcher, const struct stap_site_origin *origin,
                       int32_t pid)
{
    struct stap_scene *scene = &dispatcher->plan->session->scene;
    if (origin->pid)
        return origin->pid == pid;
    const struct stap_process *process = scene_process(scene, pid);
    if (scene->target && !process->is_target)
        return false;
    return !origin->program ||
           (process->program && runs_program(dispatcher, process->program, origin->program));
}

static void announce_task(struct stap_dispatcher *dispatcher, const struct sideband *record,
                          bool is_thread, bool ends)
{
    struct stap_hit hit =
        dispatcher_own_hit(dispatcher, record->time ? record->time : dispatcher->time);
    if (record->pid == hit.scene->own_pid && !dispatcher->plan->session->recording)
        return;
    hit.pid = record->pid;
    hit.tid = record->tid;
    hit.cpu = MAX(record->cpu, 0);
    if (!ends && dispatcher->task_began)
        dispatcher->task_began(dispatcher->context, record->pid, record->tid);
    VEC_FOREACH (source, &dispatcher->task_sources)
        if ((*source)->origin->is_thread == is_thread && (*source)->is_return == ends)
            dispatcher_run_hit(dispatcher, *source, &hit);
}

static void take_fork(struct stap_dispatcher *dispatcher, const struct sideband *record)
{
    struct stap_scene *scene = &dispatcher->plan->session->scene;
    if (record->pid != record->tid) {
        announce_task(dispatcher, record, true, false);
        return;
    }
    struct stap_process *process = scene_process(scene, record->pid);
    bool ran_already = record->misc & PERF_RECORD_MISC_FORK_EXEC;
    if (!ran_already)
        *process = *scene_process(scene, record->parent.pid);
    process->parent = record->parent.pid;
    if (process->program && !ran_already)
        announce_task(dispatcher, record, false, false);
}

/* A process begins once its program is known: at its fork, and again after an exec. */
static void end_program(struct stap_dispatcher *dispatcher, const struct sideband *record)
{
    struct stap_process *process = scene_process(&dispatcher->plan->session->scene, record->pid);
    if (process->program)
        announce_task(dispatcher, record, false, true);
    if (record->type == PERF_RECORD_COMM)
        process->program = NULL;
}

void dispatcher_take_record(struct stap_dispatcher *dispatcher, const struct sideband *record)
{
    dispatcher_advance(dispatcher, record->time);
    switch (record->type) {
    case PERF_RECORD_FORK:
        take_fork(dispatcher, record);
        break;
    case PERF_RECORD_COMM:
        if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
            end_program(dispatcher, record);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (scene_note_mapping(&dispatcher->plan->session->scene, record))
            announce_task(dispatcher, record, false, false);
        break;
    case PERF_RECORD_EXIT:
        if (record->pid == record->tid)
            end_program(dispatcher, record);
        else
            announce_task(dispatcher, record, true, true);
        dispatcher_forget_thread(dispatcher, record->tid);
        break;
    case PERF_RECORD_LOST:
        dispatcher_forget_pairs(dispatcher);
        break;
    default:
        break;
    }
}

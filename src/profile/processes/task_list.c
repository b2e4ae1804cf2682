#include "profile/processes/task_list.h"

#include "base/sort.h"

struct task_reader {
    struct task_list *list;
    const struct recording *recording;
    bool mappings;
    VEC(struct keyed) records; /* by time; each value points to a `struct sideband` */
    struct map latest;         /* by tid, an index plus 1 */
};

static struct error *keep_record(void *context, const void *record, uint64_t file_offset)
{
    struct task_reader *reader = context;
    struct perf_event_header header = record_header(record);
    bool is_mapping = header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_MMAP2;
    if (header.type != PERF_RECORD_COMM && header.type != PERF_RECORD_FORK &&
        header.type != PERF_RECORD_EXIT && !(is_mapping && reader->mappings))
        return NULL;
    struct arena *arena = &reader->list->arena;
    struct sideband *kept = ARENA_NEW(arena, struct sideband);
    TRY(sideband_decode(reader->recording, arena_copy(arena, record, header.size), file_offset,
                        kept));
    VEC_PUSH(&reader->records, (struct keyed){kept->time, (uintptr_t)kept});
    return NULL;
}

static struct listed_task *add_task(struct task_reader *reader, int32_t pid, int32_t tid,
                                    struct listed_process *process)
{
    struct task_list *list = reader->list;
    VEC_PUSH(&list->tasks,
             (struct listed_task){
                 .pid = pid,
                 .tid = tid,
                 .parent_tid = -1,
                 .process = process ? process : ARENA_NEW(&list->arena, struct listed_process)});
    *map_at(&reader->latest, (uint32_t)tid) = list->tasks.count;
    return &VEC_LAST(&list->tasks);
}

static struct listed_task *known_task(const struct task_reader *reader, int32_t tid)
{
    uint64_t id = map_get(&reader->latest, (uint32_t)tid);
    return id ? &reader->list->tasks.items[id - 1] : NULL;
}

static struct listed_task *find_task(struct task_reader *reader, int32_t pid, int32_t tid)
{
    if (known_task(reader, tid))
        return known_task(reader, tid);
    return add_task(reader, pid, tid, pid == tid ? NULL : find_task(reader, pid, pid)->process);
}

static void apply_fork(struct task_reader *reader, const struct sideband *record)
{
    struct task_list *list = reader->list;
    if (!record->tid || record->tid == record->parent.tid)
        return;
    struct listed_task *found = find_task(reader, record->parent.pid, record->parent.tid);
    uint32_t parent = (uint32_t)(found - list->tasks.items);
    /* A recorder makes up the forks of running threads, in no particular order. It may also list a
     * thread that is born just then, whose real fork follows. */
    bool is_made_up = record->misc & PERF_RECORD_MISC_FORK_EXEC;
    struct listed_task *child = known_task(reader, record->tid);
    if (!child || child->has_exited || (!is_made_up && record->time)) {
        struct listed_process *process = record->pid == record->tid
                                             ? ARENA_NEW(&list->arena, struct listed_process)
                                             : find_task(reader, record->pid, record->pid)->process;
        if (record->pid == record->tid && !is_made_up)
            *process = *list->tasks.items[parent].process;
        child = known_task(reader, record->tid);
        if (!child || child->has_exited)
            child = add_task(reader, record->pid, record->tid, process);
        *child = (struct listed_task){.pid = record->pid,
                                      .tid = record->tid,
                                      .comm = list->tasks.items[parent].comm,
                                      .process = process};
    }
    child->parent = parent;
    child->parent_tid = record->parent.tid;
}

static void apply_record(struct task_reader *reader, const struct sideband *record)
{
    if (record->type == PERF_RECORD_FORK) {
        apply_fork(reader, record);
    } else if (record->type == PERF_RECORD_EXIT) {
        if (known_task(reader, record->tid))
            known_task(reader, record->tid)->has_exited = true;
    } else if (record->type == PERF_RECORD_COMM) {
        struct listed_task *task = find_task(reader, record->pid, record->tid);
        task->comm = record->comm;
        if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
            task->process->mappings = NULL;
    } else if (record->pid >= 0 && !sideband_is_kernel(record)) {
        struct listed_process *process = find_task(reader, record->pid, record->tid)->process;
        uint64_t start = record->mmap.start, end = start + record->mmap.size;
        if (start < end)
            process->mappings =
                range_tree_cover(process->mappings, start, end, record, &reader->list->arena);
    }
}

/* A damaged file may make tasks each other's ancestors. The first of those becomes a root. */
static void order_tasks(struct task_list *list)
{
    size_t count = list->tasks.count;
    struct listed_task *tasks = list->tasks.items;
    AUTO_FREE struct keyed *family = NEW_ARRAY(struct keyed, count);
    for (size_t i = 0; i < count; i++)
        family[i] = (struct keyed){key_pair(tasks[i].parent, (uint32_t)tasks[i].tid), i};
    sort_keyed(family, count);
    AUTO_FREE bool *seen = NEW_ARRAY(bool, count);
    AUTO_VEC u32_vec pending = {0};
    for (uint32_t root = 0; root < count; root++) {
        if (!seen[root])
            VEC_PUSH(&pending, root);
        seen[root] = true;
        while (pending.count) {
            uint32_t task = pending.items[--pending.count];
            VEC_PUSH(&list->order, task);
            size_t end = count_at_most(family, count, sizeof *family, key_pair(task, UINT32_MAX));
            for (; end && family[end - 1].key >> 32 == task; end--) {
                uint32_t child = (uint32_t)family[end - 1].value;
                if (seen[child])
                    continue;
                seen[child] = true;
                tasks[child].depth = tasks[task].depth + 1;
                VEC_PUSH(&pending, child);
            }
        }
    }
}

struct error *task_list_read(struct task_list *list, struct perfdata_reader *source, bool mappings)
{
    *list = (struct task_list){0};
    struct task_reader reader = {
        .list = list, .recording = reader_source(source)->recording, .mappings = mappings};
    struct error *error = reader_each_record(source, keep_record, &reader);
    add_task(&reader, 0, 0, NULL)->comm = "swapper";
    sort_keyed(reader.records.items, reader.records.count);
    VEC_FOREACH (timed, &reader.records)
        apply_record(&reader, (const struct sideband *)(uintptr_t)timed->value);
    order_tasks(list);
    VEC_FREE(&reader.records);
    map_deinit(&reader.latest);
    return error;
}

void task_list_deinit(struct task_list *list)
{
    VEC_FREE(&list->tasks);
    VEC_FREE(&list->order);
    arena_deinit(&list->arena);
}

#include "profile/processes/process_tree.h"

#include "base/intern.h"
#include "base/sort.h"
#include "perfdata/arguments_note.h"

/* In the order in which those of one time apply. */
enum process_change_kind {
    CHANGE_FORK,
    CHANGE_NAME,
    CHANGE_EXEC,
    CHANGE_ARGUMENTS,
    CHANGE_EXIT,
};

struct process_change {
    enum process_change_kind kind;
    int32_t pid, tid, parent_pid;
    uint64_t time, exec_time;
    struct process_program program;
};

struct running_program {
    struct process_program program;
    uint64_t exec_time; /* 0 if it came with the fork */
    uint64_t longest;   /* that an earlier program of the process ran */
};

struct process_builder {
    struct process_tree *tree;
    VEC(struct running_program) running; /* by process */
};

struct process_tree *process_tree_create(void)
{
    struct process_tree *tree = NEW(struct process_tree);
    pthread_mutex_init(&tree->lock, NULL);
    return tree;
}

void process_tree_destroy(struct process_tree *tree)
{
    if (!tree)
        return;
    VEC_FREE(&tree->processes);
    map_deinit(&tree->latest_by_pid);
    pthread_mutex_destroy(&tree->lock);
    VEC_FREE(&tree->changes);
    arena_deinit(&tree->arena);
    free(tree);
}

static bool decode_arguments(const struct sideband *record, struct process_change *change)
{
    struct cursor note;
    if (!trace_note_open(record, NOTE_ARGUMENTS, &note))
        return false;
    change->kind = CHANGE_ARGUMENTS;
    change->exec_time = cursor_u64(&note);
    change->time = cursor_u64(&note);
    struct process_program *program = &change->program;
    program->size = cursor_u32(&note);
    program->is_cut = cursor_u32(&note);
    program->words = (const char *)cursor_bytes(&note, program->size);
    return !note.overrun && program->size && !program->words[program->size - 1];
}

static bool decode(const struct sideband *record, struct process_change *change)
{
    *change = (struct process_change){.pid = record->pid, .tid = record->tid, .time = record->time};
    switch (record->type) {
    case PERF_RECORD_FORK:
        change->kind = CHANGE_FORK;
        change->parent_pid = record->parent.pid;
        return record->pid == record->tid;
    case PERF_RECORD_COMM:
        change->kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? CHANGE_EXEC : CHANGE_NAME;
        change->program.comm = record->comm;
        return record->pid == record->tid;
    case PERF_RECORD_EXIT:
        change->kind = CHANGE_EXIT;
        return true;
    default:
        return decode_arguments(record, change);
    }
}

void process_tree_observe(struct process_tree *tree, const struct sideband *record)
{
    struct process_change change;
    if (!decode(record, &change) || change.pid <= 0)
        return;
    struct process_program *program = &change.program;
    pthread_mutex_lock(&tree->lock);
    if (program->comm)
        program->comm = arena_strdup(&tree->arena, program->comm);
    if (program->size)
        program->words = arena_copy(&tree->arena, program->words, program->size);
    VEC_PUSH(&tree->changes, change);
    pthread_mutex_unlock(&tree->lock);
}

static uint32_t latest_with(const struct process_tree *tree, int32_t pid)
{
    uint64_t number = map_get(&tree->latest_by_pid, (uint32_t)pid);
    return number ? (uint32_t)number - 1 : NO_ID;
}

static uint32_t add_process(struct process_builder *builder, int32_t pid, uint32_t parent,
                            uint64_t start)
{
    struct process_tree *tree = builder->tree;
    struct recorded_process process = {.pid = pid,
                                       .parent = parent,
                                       .reuses_pid = latest_with(tree, pid) != NO_ID,
                                       .start = start};
    struct running_program running = {0};
    if (parent != NO_ID && start)
        running.program = builder->running.items[parent].program;
    VEC_PUSH(&tree->processes, process);
    VEC_PUSH(&builder->running, running);
    *map_at(&tree->latest_by_pid, (uint32_t)pid) = tree->processes.count;
    return (uint32_t)tree->processes.count - 1;
}

static void end_program(struct recorded_process *process, struct running_program *running,
                        uint64_t time)
{
    /* Between its fork and its exec, a child is no program of its own. */
    uint64_t length = running->exec_time ? time - MIN(time, running->exec_time) : 0;
    if (length >= running->longest)
        process->program = running->program;
    running->longest = MAX(running->longest, length);
}

static void apply(struct process_builder *builder, const struct process_change *change)
{
    struct process_tree *tree = builder->tree;
    if (!tree->first_time && change->kind != CHANGE_ARGUMENTS)
        tree->first_time = change->time;
    if (change->kind == CHANGE_FORK) {
        add_process(builder, change->pid, latest_with(tree, change->parent_pid), change->time);
        return;
    }
    uint32_t index = latest_with(tree, change->pid);
    if (index == NO_ID)
        index = add_process(builder, change->pid, NO_ID, 0);
    struct recorded_process *process = &tree->processes.items[index];
    struct running_program *running = &builder->running.items[index];
    if (change->kind == CHANGE_NAME) {
        running->program.comm = change->program.comm;
    } else if (change->kind == CHANGE_EXEC) {
        end_program(process, running, change->time);
        running->program = change->program;
        running->exec_time = change->time;
        process->end = 0; /* an exec by another thread ends the main one */
    } else if (change->kind == CHANGE_ARGUMENTS && change->exec_time == running->exec_time) {
        const char *comm = running->program.comm;
        running->program = change->program;
        running->program.comm = comm;
    } else if (change->kind == CHANGE_EXIT && (process->end || change->tid == change->pid)) {
        process->end = change->time;
    }
}

void process_tree_finish(struct process_tree *tree)
{
    size_t count = tree->changes.count;
    AUTO_FREE struct keyed *order = NEW_ARRAY(struct keyed, count);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct keyed){tree->changes.items[i].kind, i};
    sort_keyed(order, count);
    for (size_t i = 0; i < count; i++)
        order[i].key = tree->changes.items[order[i].value].time;
    sort_keyed(order, count);

    struct process_builder builder = {.tree = tree};
    for (size_t i = 0; i < count; i++)
        apply(&builder, &tree->changes.items[order[i].value]);
    for (size_t i = 0; i < tree->processes.count; i++) {
        struct recorded_process *process = &tree->processes.items[i];
        end_program(process, &builder.running.items[i], process->end ? process->end : UINT64_MAX);
    }
    VEC_FREE(&builder.running);
    VEC_FREE(&tree->changes);
}

const struct recorded_process *process_tree_find(const struct process_tree *tree, int32_t pid)
{
    uint32_t index = latest_with(tree, pid);
    if (index == NO_ID || tree->processes.items[index].reuses_pid)
        return NULL;
    return &tree->processes.items[index];
}

#include "runtime/tracker.h"

#include "binary/elf/elf_file.h"
#include "runtime/launch.h"
#include "runtime/runtime.h"

enum {
    FEWEST_PROCESSES_TO_SWEEP = 64
};

struct runtime_tracker {
    struct function_table *functions;
    const struct recording *recording;
    struct map answers; /* by binary: its runtime's index in `all_runtimes`, plus one */
    VEC(struct runtime_process *) processes;
    size_t kept; /* by the last sweep */
};

struct runtime_tracker *runtime_tracker_create(struct function_table *functions,
                                               const struct recording *recording)
{
    struct runtime_tracker *tracker = NEW(struct runtime_tracker);
    tracker->functions = functions;
    tracker->recording = recording;
    return tracker;
}

static void process_destroy(struct runtime_process *process)
{
    if (process->runtime->detach)
        process->runtime->detach(process);
    pthread_mutex_destroy(&process->lock);
    free(process);
}

void runtime_tracker_destroy(struct runtime_tracker *tracker)
{
    if (!tracker)
        return;
    VEC_FOREACH (process, &tracker->processes)
        process_destroy(*process);
    VEC_FREE(&tracker->processes);
    map_deinit(&tracker->answers);
    free(tracker);
}

static const struct runtime *recognize(struct runtime_tracker *tracker, struct binary *binary)
{
    uint64_t answer = map_get(&tracker->answers, binary_id(binary));
    if (answer)
        return all_runtimes[answer - 1];
    const struct runtime *const *runtime = all_runtimes;
    bool is_at_hand = binary_elf(binary);
    while (*runtime && !(is_at_hand && (*runtime)->recognizes && (*runtime)->recognizes(binary)))
        runtime++;
    *map_at(&tracker->answers, binary_id(binary)) = (uint64_t)(runtime - all_runtimes) + 1;
    return *runtime;
}

static struct runtime_process *attach(struct runtime_tracker *tracker,
                                      const struct runtime_process *like, int32_t pid,
                                      const struct runtime_process *parent)
{
    struct runtime_process *process = NEW(struct runtime_process);
    *process = (struct runtime_process){.runtime = like->runtime,
                                        .pid = pid,
                                        .binary = like->binary,
                                        .load_bias = like->load_bias,
                                        .functions = tracker->functions};
    const struct runtime_launch *launch = tracker->recording->runtime_launch;
    process->clock = tracker->recording->events.items[0]->attr.base.clockid;
    process->live = launch ? launch->live : NULL;
    for (size_t i = 0; launch && i < launch->started.count; i++)
        if (all_runtimes[i] == process->runtime)
            process->started = launch->started.items[i];
    pthread_mutex_init(&process->lock, NULL);
    VEC_PUSH(&tracker->processes, process);
    if (process->runtime->attach)
        process->runtime->attach(process, parent);
    return process;
}

struct runtime_process *runtime_tracker_map(struct runtime_tracker *tracker, int32_t pid,
                                            struct binary *binary, uint64_t start, uint64_t offset)
{
    const struct runtime *runtime = recognize(tracker, binary);
    struct runtime_process like = {.runtime = runtime, .binary = binary};
    if (!runtime || !runtime_load_bias(binary_elf(binary), start, offset, &like.load_bias))
        return NULL;
    return attach(tracker, &like, pid, NULL);
}

struct runtime_process *runtime_tracker_fork(struct runtime_tracker *tracker,
                                             const struct runtime_process *parent, int32_t pid)
{
    return attach(tracker, parent, pid, parent);
}

void runtime_tracker_poll(struct runtime_tracker *tracker)
{
    for (size_t i = 0; tracker && i < tracker->processes.count; i++) {
        struct runtime_process *process = tracker->processes.items[i];
        if (process->runtime->poll)
            process->runtime->poll(process);
    }
}

bool runtime_tracker_should_sweep(const struct runtime_tracker *tracker)
{
    return tracker->processes.count >= 2 * tracker->kept + FEWEST_PROCESSES_TO_SWEEP;
}

void runtime_tracker_sweep(struct runtime_tracker *tracker)
{
    tracker->kept = 0;
    VEC_FOREACH (each, &tracker->processes) {
        struct runtime_process *process = *each;
        if (!process->wanted) {
            process_destroy(process);
            continue;
        }
        process->wanted = false;
        catalog_keep(process->binary);
        tracker->processes.items[tracker->kept++] = process;
    }
    tracker->processes.count = tracker->kept;
    map_clear(&tracker->answers); /* the ids of binaries are about to be reused */
}

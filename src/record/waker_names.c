#include "record/waker_names.h"

#include "base/clock.h"
#include "base/proc.h"

void waker_names_deinit(struct waker_names *names)
{
    map_deinit(&names->next_look);
    synthesizer_deinit(&names->synthesizer);
}

void waker_names_observe(struct waker_names *names, const struct sideband *record)
{
    if (record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_FORK) {
        names->synthesizer.id = record->id;
        *map_at(&names->next_look, (uint32_t)record->tid) = UINT64_MAX;
    } else if (record->type == PERF_RECORD_EXIT) {
        map_remove(&names->next_look, (uint32_t)record->tid);
    }
}

const void *waker_names_record(struct waker_names *names, const struct sample *sample)
{
    if (sample->tid <= 0 || !names->synthesizer.id ||
        sample->time < map_get(&names->next_look, (uint32_t)sample->tid))
        return NULL;
    /* We hear nothing of an outsider's exec or exit. */
    *map_at(&names->next_look, (uint32_t)sample->tid) = sample->time + NS_PER_S;
    struct proc_stat task;
    if (!proc_stat_read(sample->pid, sample->tid, &task))
        return NULL;
    names->synthesizer.records.length = 0;
    names->synthesizer.time = sample->time;
    synthesize_comm(&names->synthesizer, (struct target_thread){sample->pid, sample->tid},
                    task.name);
    return names->synthesizer.records.data;
}

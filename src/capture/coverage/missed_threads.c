#include "capture/coverage/missed_threads.h"

enum {
    CHECKS = 4 /* a thread of a short-lived chain may end as it is listed */
};

void missed_threads_init(struct missed_threads *missed, const struct counters *counters,
                         const struct counter_set *set, const struct map *attached)
{
    const struct target *target = counters->target;
    *missed = (struct missed_threads){.any = counters->refused_threads};
    if (!target->pids.count || !set->attr.inherit)
        return;
    missed->target = target;
    MAP_FOREACH (slot, attached)
        missed_threads_note_birth(missed, (pid_t)slot->key);
}

void missed_threads_deinit(struct missed_threads *missed)
{
    map_deinit(&missed->known);
    VEC_FREE(&missed->listed);
}

void missed_threads_note_birth(struct missed_threads *missed, pid_t tid)
{
    if (missed->target)
        *map_at(&missed->known, (uint32_t)tid) = 1;
}

bool missed_threads_check(struct missed_threads *missed)
{
    if (!missed->target)
        return missed->any;
    VEC_FOREACH (thread, &missed->listed)
        missed->any |= !map_get(&missed->known, (uint32_t)thread->tid);
    missed->listed.count = 0;
    if (missed->any || missed->checks++ == CHECKS) {
        missed->target = NULL;
        map_clear(&missed->known);
    } else {
        target_list_threads(missed->target, &missed->listed);
    }
    return missed->any;
}

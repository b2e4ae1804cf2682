#include "capture/latecomers.h"

enum coverage {
    DOUBTFUL = 1,
    ATTACHED, /* and no birth of its was recorded yet */
    COVERED,
};

static void ids_destroy(struct map *ids)
{
    if (ids)
        map_deinit(ids);
    free(ids);
}

void latecomers_deinit(struct latecomers *latecomers)
{
    for (size_t i = 0; i < latecomers->doubled.capacity; i++)
        ids_destroy((void *)(uintptr_t)latecomers->doubled.slots[i].value);
    map_deinit(&latecomers->doubled);
    map_deinit(&latecomers->coverage);
}

static void add_doubled(struct latecomers *latecomers, pid_t tid)
{
    if (!map_get(&latecomers->doubled, (uint32_t)tid))
        map_set_pointer(&latecomers->doubled, (uint32_t)tid, NEW(struct map));
}

void latecomers_expect(struct latecomers *latecomers, pid_t tid)
{
    *map_at(&latecomers->coverage, (uint32_t)tid) = ATTACHED;
}

bool latecomers_admit(struct latecomers *latecomers, pid_t tid)
{
    if (map_get(&latecomers->coverage, (uint32_t)tid) > DOUBTFUL)
        return false;
    latecomers_expect(latecomers, tid);
    add_doubled(latecomers, tid);
    return true;
}

void latecomers_forked(struct latecomers *latecomers, pid_t parent, pid_t child)
{
    struct map *coverage = &latecomers->coverage;
    if (map_get(&latecomers->doubled, (uint32_t)parent))
        add_doubled(latecomers, child);
    if (!latecomers->attaching || map_get(coverage, (uint32_t)child))
        return;
    bool first = map_get(coverage, (uint32_t)parent) == ATTACHED;
    if (first)
        *map_at(coverage, (uint32_t)parent) = COVERED;
    *map_at(coverage, (uint32_t)child) = first ? DOUBTFUL : COVERED;
}

void latecomers_exited(struct latecomers *latecomers, pid_t tid)
{
    struct map *ids = map_get_pointer(&latecomers->doubled, (uint32_t)tid);
    if (ids)
        map_remove(&latecomers->doubled, (uint32_t)tid);
    ids_destroy(ids);
}

bool latecomers_keep(struct latecomers *latecomers, pid_t tid, uint64_t place, uint64_t id)
{
    struct map *ids = map_get_pointer(&latecomers->doubled, (uint32_t)tid);
    if (!ids)
        return true;
    uint64_t *kept = map_at(ids, place);
    if (!*kept)
        *kept = id;
    return *kept == id;
}

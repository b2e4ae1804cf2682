#include "capture/ring/attach_race.h"

enum event_coverage {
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

void attach_race_deinit(struct attach_race *attach_race)
{
    MAP_FOREACH (slot, &attach_race->doubled)
        ids_destroy(map_slot_pointer(slot));
    map_deinit(&attach_race->doubled);
    map_deinit(&attach_race->event_coverage);
}

static void add_doubled(struct attach_race *attach_race, pid_t tid)
{
    if (!map_get(&attach_race->doubled, (uint32_t)tid))
        map_set_pointer(&attach_race->doubled, (uint32_t)tid, NEW(struct map));
}

void attach_race_expect(struct attach_race *attach_race, pid_t tid)
{
    *map_at(&attach_race->event_coverage, (uint32_t)tid) = ATTACHED;
}

bool attach_race_admit(struct attach_race *attach_race, pid_t tid)
{
    if (map_get(&attach_race->event_coverage, (uint32_t)tid) > DOUBTFUL)
        return false;
    attach_race_expect(attach_race, tid);
    add_doubled(attach_race, tid);
    return true;
}

void attach_race_forked(struct attach_race *attach_race, pid_t parent, pid_t child)
{
    struct map *event_coverage = &attach_race->event_coverage;
    if (map_get(&attach_race->doubled, (uint32_t)parent))
        add_doubled(attach_race, child);
    if (!attach_race->attaching || map_get(event_coverage, (uint32_t)child))
        return;
    bool first = map_get(event_coverage, (uint32_t)parent) == ATTACHED;
    if (first)
        *map_at(event_coverage, (uint32_t)parent) = COVERED;
    *map_at(event_coverage, (uint32_t)child) = first ? DOUBTFUL : COVERED;
}

void attach_race_exited(struct attach_race *attach_race, pid_t tid)
{
    struct map *ids = map_get_pointer(&attach_race->doubled, (uint32_t)tid);
    if (ids)
        map_remove(&attach_race->doubled, (uint32_t)tid);
    ids_destroy(ids);
}

bool attach_race_keeps_sample(struct attach_race *attach_race, pid_t tid, uint64_t place,
                              uint64_t id)
{
    struct map *ids = map_get_pointer(&attach_race->doubled, (uint32_t)tid);
    if (!ids)
        return true;
    uint64_t *kept = map_at(ids, place);
    if (!*kept)
        *kept = id;
    return *kept == id;
}

#include "event/tables/pmu_events.h"

#include "base/file.h"
#include "base/map.h"
#include "base/once.h"
#include "base/text.h"
#include "event/tables/cpu_id.h"

/* A kind of core lists its CPUs. -1 for any other PMU. */
static int first_cpu_of(const struct pmu *pmu)
{
    if (pmu->loaded)
        return pmu->core && pmu->cpus.count ? pmu->cpus.items[0] : -1;
    AUTO_FREE char *cpus = file_read_trimmed("%s/cpus", pmu->path);
    return cpus && *cpus ? (int)strtol(cpus, NULL, 10) : -1;
}

const struct table_model *table_model_of(const struct pmu *pmu)
{
    static const struct table_model *first_model;
    static bool is_arm; /* whose kinds of core are models of their own */
    static struct once found;
    if (!table_model_common())
        return NULL;
    ONCE (&found) {
        AUTO_FREE char *id = cpu_id_read(0);
        is_arm = text_after(id, "0x");
        first_model = table_model_find(id);
    }
    int cpu = pmu && is_arm ? first_cpu_of(pmu) : 0;
    if (cpu <= 0)
        return first_model;
    AUTO_FREE char *id = cpu_id_read(cpu);
    return table_model_find(id);
}

bool table_entry_is_on(const struct table_entry *entry, const struct pmu *pmu)
{
    if (!*entry->pmu)
        return text_equals(pmu->name, "cpu") || first_cpu_of(pmu) >= 0;
    if (!pmu_name_matches(pmu->name, entry->pmu))
        return false;
    if (!*entry->compat)
        return true;
    AUTO_FREE char *identifier = file_read_trimmed("%s/identifier", pmu->path);
    return identifier && matches_whole(identifier, entry->compat);
}

static bool find_event(const struct table_model *model, const struct pmu *pmu, const char *name,
                       struct table_event *event)
{
    size_t index;
    for (size_t end = table_events_named(model, name, &index); index < end; index++)
        if (table_event_at(model, index, event) && table_entry_is_on(&event->entry, pmu))
            return true;
    return false;
}

bool tables_read_alias(const struct pmu *pmu, const char *name, struct pmu_alias *alias)
{
    struct table_event event;
    if (!find_event(table_model_of(pmu), pmu, name, &event) &&
        !find_event(table_model_common(), pmu, name, &event))
        return false;
    *alias = (struct pmu_alias){
        .terms = event.terms, .unit = event.entry.unit, .scale = event.entry.scale};
    return true;
}

static void list_core_events(const struct pmu *core, machine_event_vec *events)
{
    const struct table_model *model = table_model_of(core);
    struct machine_event found = {.pmu = core};
    for (size_t i = 0; table_event_at(model, i, &found.event); i++)
        if (!*found.event.entry.pmu || text_equals(found.event.entry.pmu, core->name))
            VEC_PUSH(events, found);
}

static void list_other_events(const struct table_model *model, struct pmu_set *set,
                              machine_event_vec *events)
{
    /* Equal texts have one address, so each unit is looked for once. */
    static const struct pmu absent;
    AUTO(map_deinit) struct map pmu_by_unit = {0};
    struct machine_event found;
    for (size_t i = 0; table_event_at(model, i, &found.event); i++) {
        const struct table_entry *entry = &found.event.entry;
        uint64_t key = key_pair((uintptr_t)entry->pmu, (uintptr_t)entry->compat);
        if (!(found.pmu = map_get_pointer(&pmu_by_unit, key))) {
            found.pmu = &absent;
            VEC_FOREACH (pmu, &set->pmus)
                if (found.pmu == &absent && *entry->pmu && table_entry_is_on(entry, pmu) &&
                    !pmu_load(pmu)->core)
                    found.pmu = pmu;
            map_set_pointer(&pmu_by_unit, key, found.pmu);
        }
        if (found.pmu != &absent)
            VEC_PUSH(events, found);
    }
}

void tables_list_events(struct pmu_set *set, machine_event_vec *events)
{
    if (!table_model_common())
        return;
    VEC_FOREACH (core, pmu_cores(set))
        list_core_events(*core, events);
    list_other_events(table_model_of(NULL), set, events);
    list_other_events(table_model_common(), set, events);
}

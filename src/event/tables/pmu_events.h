/* Which of the tables' events this machine's PMUs have. */
#pragma once

#include "event/pmu.h"
#include "event/tables/tables.h"

/* The model of a kind of core, or with NULL or any other PMU that of the first CPU. May be NULL. */
const struct table_model *table_model_of(const struct pmu *pmu);
/* Whether the event or metric is one of this PMU's. */
bool table_entry_is_on(const struct table_entry *entry, const struct pmu *pmu);
/* For pmu_read_alias(). */
MUST_USE bool tables_read_alias(const struct pmu *pmu, const char *name, struct pmu_alias *alias);

struct machine_event {
    struct table_event event;
    const struct pmu *pmu; /* the first that has it */
};

typedef VEC(struct machine_event) machine_event_vec;

/* Each event once for each kind of PMU, those of the cores first. */
void tables_list_events(struct pmu_set *set, machine_event_vec *events);

/* The kernel's pmu-events tables, as scripts/event-tables packs them: see
 * docs/internals/metrics.md. The file is mapped when first needed, for the rest of the process.
 * Its strings are never NULL, and are empty where the tables say nothing. */
#pragma once

#include "base/memory.h"

/* What events and metrics have in common. */
struct table_entry {
    const char *name;   /* an event's is in lower case */
    const char *pmu;    /* a pattern for pmu_name_matches(); empty for the CPU's cores */
    const char *compat; /* a regular expression for the PMU's identifier */
    const char *description, *long_description;
    double scale;
    const char *unit;
    const char *scale_unit; /* both, as in "100%" */
};

struct table_event {
    struct table_entry entry;
    const char *terms; /* "event=0x3c,umask=0x1" */
    const char *topic;
    double latency; /* the mean cycles that it takes to retire, or 0 */
    bool deprecated;
};

struct table_metric {
    struct table_entry entry;
    const char *formula, *threshold;
    const char *groups;     /* split by semicolons */
    const char *constraint; /* on grouping its events */
};

struct table_model;

/* Why there are no tables, with what to install; or NULL. */
MUST_USE struct error *tables_check(void);

/* The model of an id from cpu_id_read(), or NULL. */
const struct table_model *table_model_find(const char *cpu_id);
/* What belongs to no one CPU: generic metrics, and the PMUs of Arm's systems. Or NULL. */
const struct table_model *table_model_common(void);
/* For going through all of them; NULL past the last. */
const struct table_model *table_model_at(size_t index);
const char *table_model_name(const struct table_model *model);
/* How many events a core counts at once, or 0 if the tables do not say. */
unsigned table_model_counters(const struct table_model *model);

/* These take a NULL model as an empty one. Both lists are by name; false is past the end. */
bool table_event_at(const struct table_model *model, size_t index, struct table_event *event);
bool table_metric_at(const struct table_model *model, size_t index, struct table_metric *metric);
/* The events of this name, in either case, are those from `*first` up to the result. */
size_t table_events_named(const struct table_model *model, const char *name, size_t *first);
const char *table_group_description(const struct table_model *model, const char *group);

/* The metrics that the tables have for one machine, be it this one or that of a recording. */
#pragma once

#include "base/map.h"
#include "event/metrics/formula.h"
#include "event/tables/pmu_events.h"

struct core_model {
    const char *pmu, *cpu_id;
};
typedef VEC(struct core_model) core_model_vec;

struct metric_machine {
    const char *cpu_id;
    struct pmu_set *pmus; /* NULL for a recording's */
    core_model_vec cores; /* where each kind in a recording has a model; read only at init */
    /* These are needed only to compile. The value of "#SMT_on" and the like, or NaN. */
    double (*fact)(void *context, const char *name);
    /* How many PMUs count an event, in the syntax of -e; 0 if there is no such event. */
    size_t (*count_sources)(void *context, const char *event);
    void *context;
};

struct vendor_metric {
    struct table_metric table;
    const struct table_model *model;
    const char *core;  /* on a hybrid CPU, the PMU of the kind of core that it is for; or NULL */
    const char *title; /* its name, with that PMU */

    /* After metric_compile(). Inputs are indexes of the library's `events`. */
    struct formula value;
    struct formula threshold; /* not 0 if the value is worth a look; without one, `expr` is NULL */
    bool lacks_latency;       /* it takes a retirement latency that the tables do not give as 0 */

    bool compiling;
    const char *problem;
};

#define LACKS_LATENCY                                                                              \
    "is inexact: it takes as 0 the retirement latencies that this CPU's tables lack"

typedef VEC(struct vendor_metric *) vendor_metric_vec;

struct metric_library {
    struct metric_machine machine;
    VEC(struct vendor_metric) metrics; /* the CPU's by name, then the common ones */
    string_vec events; /* in the syntax of -e, or a fact that is not known, such as "#slots" */
    struct map metric_by_name, event_by_name;
    unsigned depth;
    struct arena arena;
};

/* Fails without tables, but not for a CPU that they lack, which still has the common metrics. */
MUST_USE struct error *metric_library_init(struct metric_library *library,
                                           const struct metric_machine *machine);
void metric_library_deinit(struct metric_library *library);

/* In either case. For a `core`, one of its own comes before one of the whole machine. */
struct vendor_metric *metric_named(const struct metric_library *library, const char *name,
                                   const char *core);
bool metric_is_in_group(const struct vendor_metric *metric, const char *group);
bool metric_is_percentage(const struct vendor_metric *metric);
/* Splits the values of -M at their commas. */
MUST_USE struct error *metric_words(struct metric_library *library, const string_vec *lists,
                                    string_vec *words);
/* Appends those that a word names, unless they are there: a metric, a group, or "all". */
MUST_USE struct error *metrics_choose(const struct metric_library *library, const char *word,
                                      vendor_metric_vec *chosen);
/* Adds a line to the error if the tables do not know the CPU. */
MUST_USE struct error *metric_library_hint(const struct metric_library *library,
                                           struct error *error);

MUST_USE struct error *metric_compile(struct metric_library *library, struct vendor_metric *metric);

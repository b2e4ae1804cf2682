/* Every event that this machine offers, for `list` and for completion. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "event/metrics/library.h"

enum event_kind {
    KIND_HARDWARE,
    KIND_SOFTWARE,
    KIND_TOOL,
    KIND_CACHE,
    KIND_PMU_EVENT,
    KIND_FORM, /* a way to write events by number; its name is an example */
    KIND_POINT,
    KIND_VENDOR,
    KIND_TRACEPOINT,
    KIND_METRIC, /* these two are for -M, not -e */
    KIND_METRIC_GROUP,
    KIND_MARKER,
};

struct listed_parameter {
    const char *name;
    uint64_t limit;
};

struct listed_event {
    enum event_kind kind;
    const char *name;  /* the parser accepts it */
    const char *alias; /* this and the other strings may be NULL */
    const char *description, *long_description, *topic;
    const char *pmu;
    const char *encoding; /* the same event in numbers */
    const char *unit;
    double scale;
    const struct listed_parameter *parameters; /* a PMU's, in its form */
    size_t parameter_count;
    const struct vendor_metric *metric; /* of KIND_METRIC */
    int failure;                        /* the errno value with which it would fail to open, or 0 */
};

typedef VEC(struct listed_event) listed_event_vec;

struct inventory_query {
    char **words;    /* kinds and globs, ending with NULL; none means all */
    const char *pmu; /* only this PMU's, where "core" also means "cpu_core"; or NULL */
    bool names_only; /* do not try to open them */
    /* Finds the SDT markers of `marked_file`, if that is given or the words ask; may be NULL. */
    struct error *(*list_markers)(const char *file, struct arena *arena, listed_event_vec *events);
    const char *marked_file;
    bool deprecated; /* also the vendor events that have been replaced */
};

struct event_inventory {
    listed_event_vec events; /* by kind */
    struct pmu_set *pmus;
    struct metric_library metrics;
    struct arena arena;
};

/* A glob that matches nothing is tried as a substring, and is an error if that fails too. */
MUST_USE struct error *inventory_init(struct event_inventory *inventory,
                                      const struct inventory_query *query);
void inventory_deinit(struct event_inventory *inventory);

/* The events that -M and --topdown need, in groups, and where each metric then finds its counts. */
#pragma once

#include "capture/target.h"
#include "event/metrics/this_machine.h"
#include "event/metrics/topdown.h"

struct metric_request {
    string_vec names; /* each a list of metrics and groups */
    bool topdown;
    int topdown_level; /* 0 for the deepest; -1 if it was not given */
    bool as_tree;      /* all levels down to that one, and not it alone */
    bool no_group, no_merge, no_threshold;
    bool one_level; /* --all-user or --all-kernel, which would override a formula's :k or :u */
};

static inline bool metrics_are_requested(const struct metric_request *request)
{
    return request->names.count || request->topdown;
}

#define NOT_PLANNED UINT32_MAX

struct planned_metric {
    struct topdown_node node; /* its level is 0 outside the tree */
    const char *label;        /* its unit and its name: "%  tma_retiring" */
    /* For each input of the formula, the `logical` of its events, or NOT_PLANNED. */
    uint32_t *value_events, *threshold_events;
};

struct metric_plan {
    VEC(struct planned_metric) metrics;
    size_t first_event, end_event; /* its own, which end the list but for copies by cgroup */
    bool one_level;
    struct this_machine machine;
    struct metric_library library;
};

/* Appends the events to the list. A metric that this machine cannot count is left out with a
 * notice, unless nothing would be left of the word that asked for it. `cpu_type` may be NULL. */
MUST_USE struct error *metric_plan_init(struct metric_plan *plan,
                                        const struct metric_request *request,
                                        const struct target *target, const char *cpu_type,
                                        bool quiet, struct event_list *list);
void metric_plan_deinit(struct metric_plan *plan);

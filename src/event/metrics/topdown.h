/* Top-down analysis: the metrics that split a core's issue slots, as a tree. */
#pragma once

#include "event/metrics/library.h"

struct topdown_node {
    struct vendor_metric *metric;
    int level;      /* from 1 */
    bool has_parts; /* in the tables, even if they are not in the list */
};

typedef VEC(struct topdown_node) topdown_vec;

/* Appends the tree of each kind of core down to `level`, or with 0 all of it. A node is followed by
 * its parts. It is an error if no tree is that deep. */
MUST_USE struct error *topdown_tree(const struct metric_library *library, int level,
                                    topdown_vec *nodes);

/* Whether its slots are lost to the program: not those that retire or go to the other thread. */
bool topdown_is_stall(const struct vendor_metric *metric);
/* Whether they are for one kind of core, and so in one tree. */
bool metrics_share_core(const struct vendor_metric *a, const struct vendor_metric *b);

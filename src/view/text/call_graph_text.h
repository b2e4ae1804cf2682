/* Call trees in the text report, in the four forms of perf's -g. */
#pragma once

#include "profile/call_tree.h"

enum call_graph_form {
    GRAPH_ABSOLUTE,
    GRAPH_FRACTAL,
    GRAPH_FLAT,
    GRAPH_FOLDED,
    GRAPH_NONE,
};

enum call_graph_value {
    GRAPH_PERCENT,
    GRAPH_PERIOD,
    GRAPH_COUNT,
};

struct call_graph_style {
    enum call_graph_form form;
    enum call_graph_value value;
    enum stack_detail detail; /* STACKS_NONE for the default */
    bool has_order, has_threshold;
    bool with_branches; /* stacks end in their samples' branch records */
    enum call_order order;
    double threshold; /* percent */
    uint64_t limit;   /* of branches or chains at one place; 0 for none */
};

/* "name", with its line if the profile kept that, and "(inlined)". Escaped. */
void call_frame_write(struct out *out, const struct profile *profile,
                      const struct profile_frame *frame);

/* The same, and in a branch history what its branches did. */
void call_node_write(struct out *out, const struct profile *profile, const struct call_node *node);

/* The order and the threshold must have been settled. Any thread may call it. */
void call_graph_write(struct out *out, struct profile_table *table, const struct table_row *row,
                      const struct call_graph_style *style, bool colour);

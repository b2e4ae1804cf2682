#include "event/metrics/topdown.h"

#include "base/text.h"

enum {
    MOST_LEVELS = 8
};

/* In the order of the pipeline. */
static const char *const roots[] = {"frontend_bound", "bad_speculation", "backend_bound",
                                    "retiring", "smt_contention"};

static size_t root_rank(const struct vendor_metric *metric)
{
    size_t rank = 0;
    while (rank < COUNT_OF(roots) && !text_ends_with(metric->table.entry.name, roots[rank]))
        rank++;
    return rank;
}

bool topdown_is_stall(const struct vendor_metric *metric)
{
    return root_rank(metric) < 3;
}

static bool is_root(const struct vendor_metric *metric)
{
    return metric_is_in_group(metric, "TopdownL1") || metric_is_in_group(metric, "PipelineL1") ||
           metric_is_in_group(metric, "Topdown_L1");
}

bool metrics_share_core(const struct vendor_metric *a, const struct vendor_metric *b)
{
    return a->core && b->core ? text_equals(a->core, b->core) : a->core == b->core;
}

struct tree_builder {
    const struct metric_library *library;
    int most_level;
    topdown_vec *nodes;
    bool *placed;
};

/* The parts of NAME are the group NAME_group. */
static void add_node(const struct tree_builder *builder, struct vendor_metric *metric, int level)
{
    size_t index = builder->nodes->count;
    VEC_PUSH(builder->nodes, (struct topdown_node){.metric = metric, .level = level});
    builder->placed[metric - builder->library->metrics.items] = true;
    AUTO_FREE char *group = xasprintf("%s_group", metric->table.entry.name);
    VEC_FOREACH (part, &builder->library->metrics) {
        if (builder->placed[part - builder->library->metrics.items] ||
            !metrics_share_core(part, metric) || !metric_is_in_group(part, group))
            continue;
        builder->nodes->items[index].has_parts = true;
        if (level < builder->most_level)
            add_node(builder, part, level + 1);
    }
}

struct error *topdown_tree(const struct metric_library *library, int level, topdown_vec *nodes)
{
    AUTO_FREE bool *placed = NEW_ARRAY(bool, library->metrics.count + 1);
    struct tree_builder builder = {.library = library,
                                   .most_level = level ? MIN(level, MOST_LEVELS) : MOST_LEVELS,
                                   .nodes = nodes,
                                   .placed = placed};
    VEC_FOREACH (first, &library->metrics) {
        if (placed[first - library->metrics.items] || !is_root(first))
            continue;
        for (size_t rank = 0; rank <= COUNT_OF(roots); rank++)
            VEC_FOREACH (root, &library->metrics)
                if (root_rank(root) == rank && metrics_share_core(root, first) && is_root(root) &&
                    !placed[root - library->metrics.items])
                    add_node(&builder, root, 1);
    }
    int deepest = 0;
    VEC_FOREACH (node, nodes)
        deepest = MAX(deepest, node->level);
    if (!deepest)
        return metric_library_hint(library,
                                   error_new("the tables have no top-down metrics for this CPU"));
    if (deepest < level)
        return error_usage("--td-level is %d, but this CPU's top-down metrics end at level %d",
                           level, deepest);
    return NULL;
}

#include "view/export/flame_graph.h"

#include "profile/call_tree.h"
#include "profile/verdict/sample_selection.h"

#include <inttypes.h>
#include <math.h>

enum {
    PAGE_WIDTH = 1200,
    MARGIN = 10,
    GRAPH_WIDTH = PAGE_WIDTH - 2 * MARGIN,
    HEADING_HEIGHT = 56,
    ROW_HEIGHT = 17,
    FONT_SIZE = 11,
    TEXT_INSET = 3,
};

#define CHARACTER_WIDTH (0.61 * FONT_SIZE)
#define NARROWEST_BOX 0.3

struct box {
    const char *name;
    const struct code_function *function; /* NULL for the root and for a command */
    uint64_t left, weight, samples;
    size_t depth;
    double change; /* of its share, in points */
};

struct graph {
    VEC(struct box) boxes;
    uint64_t total, baseline_total;
    size_t depth;
    double largest_change;
    struct call_tree *tree, *baseline;
    const char *unit; /* of the boxes' `samples`; NULL for samples */
};

static bool is_visible(const struct graph *graph, uint64_t weight)
{
    return weight && percent_of(weight, graph->total) * GRAPH_WIDTH / 100 >= NARROWEST_BOX;
}

static void add_box(struct graph *graph, struct box box)
{
    graph->depth = MAX(graph->depth, box.depth);
    graph->largest_change = MAX(graph->largest_change, fabs(box.change));
    VEC_PUSH(&graph->boxes, box);
}

static void add_root(struct graph *graph, const struct profile_event *event)
{
    add_box(graph, (struct box){.name = "all", .weight = graph->total, .samples = event->samples});
}

static int compare_names(const void *a, const void *b)
{
    struct call_node *const *first = a, *const *second = b;
    int order = strcmp(function_name((*first)->frame->frame.function),
                       function_name((*second)->frame->frame.function));
    return order ? order : COMPARE(*first, *second);
}

static struct call_node *same_child(struct call_node *parent, const struct call_node *wanted)
{
    for (size_t i = 0; parent && i < parent->child_count; i++)
        if (parent->children[i].frame->frame.function == wanted->frame->frame.function)
            return &parent->children[i];
    return NULL;
}

/* `before` is the same node of the baseline, or NULL. */
static void add_callees(struct graph *graph, struct call_node *node, struct call_node *before,
                        uint64_t left, size_t depth)
{
    call_tree_open(graph->tree, node);
    if (before)
        call_tree_open(graph->baseline, before);
    AUTO_VEC VEC(struct call_node *) children = {0};
    for (size_t i = 0; i < node->child_count && is_visible(graph, node->children[i].weight); i++)
        VEC_PUSH(&children, &node->children[i]);
    VEC_SORT(&children, compare_names);
    VEC_FOREACH (slot, &children) {
        struct call_node *child = *slot, *old = same_child(before, child);
        const struct code_function *function = child->frame->frame.function;
        double change = percent_of(child->weight, graph->total) -
                        percent_of(old ? old->weight : 0, graph->baseline_total);
        add_box(graph, (struct box){.name = function_name(function),
                                    .function = function,
                                    .left = left,
                                    .weight = child->weight,
                                    .samples = child->samples,
                                    .depth = depth,
                                    .change = graph->baseline ? change : 0});
        add_callees(graph, child, old, left, depth + 1);
        left += child->weight;
    }
}

static void put_colour(struct out *out, const struct graph *graph, const struct box *box)
{
    if (graph->baseline) {
        /* A change of less than a point stays pale, even if it is the largest. */
        int pale = 240 - (int)(150 * fabs(box->change) / MAX(graph->largest_change, 1));
        out_printf(out, "rgb(%d,%d,%d)", box->change > 0 ? 250 : pale, pale,
                   box->change < 0 ? 250 : pale);
        return;
    }
    const struct code_function *function = box->function;
    int shade = (int)(hash_bytes(box->name, strlen(box->name)) % 40);
    if (!function || function->kind == FUNCTION_LABEL)
        out_string(out, "rgb(210,212,218)");
    else if (function->level != LEVEL_USER)
        out_printf(out, "rgb(%d,%d,240)", 140 + shade, 180 + shade);
    else if (binary_traits(function->binary)->is_generated ||
             binary_traits(function->binary)->is_source)
        out_printf(out, "rgb(%d,%d,140)", 140 + shade, 200 + shade / 2);
    else
        out_printf(out, "rgb(245,%d,%d)", 140 + 2 * shade, 80 + shade);
}

static void put_label(struct out *out, const char *name, double x, size_t y, double width)
{
    size_t room = (size_t)(MAX(width - 2 * TEXT_INSET, 0) / CHARACTER_WIDTH);
    if (room < 3)
        return;
    AUTO(out_deinit) struct out fitted = {0};
    bool cut = text_width(name) > room;
    out_text_fitted(&fitted, name, cut ? room - 1 : text_width(name));
    out_printf(out, "<text x=\"%.1f\" y=\"%zu\">", x + TEXT_INSET, y + FONT_SIZE + 1);
    out_markup(out, out_peek(&fitted));
    out_string(out, cut ? "&#8230;</text>" : "</text>");
}

static void put_amount(struct out *out, const struct graph *graph, const struct box *box)
{
    out_printf(out, "%" PRIu64 " ", box->samples);
    out_markup(out, graph->unit ? graph->unit : "samples");
}

static void put_box(struct out *out, const struct graph *graph, const struct box *box)
{
    double x = MARGIN + percent_of(box->left, graph->total) * GRAPH_WIDTH / 100;
    double share = percent_of(box->weight, graph->total), width = share * GRAPH_WIDTH / 100;
    size_t y = HEADING_HEIGHT + (graph->depth - box->depth) * ROW_HEIGHT;
    out_string(out, "<g><title>");
    out_markup(out, box->name);
    out_string(out, " (");
    put_amount(out, graph, box);
    out_printf(out, ", %.2f%%", share);
    if (graph->baseline)
        out_printf(out, "; %+.2f points", box->change);
    out_printf(out, ")</title><rect x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\" fill=\"", x,
               y, width, ROW_HEIGHT - 1);
    put_colour(out, graph, box);
    out_string(out, "\"/>");
    put_label(out, box->name, x, y, width);
    out_string(out, "</g>\n");
}

static void draw(struct out *out, const struct graph *graph, const char *title)
{
    size_t height = HEADING_HEIGHT + (graph->depth + 1) * ROW_HEIGHT + MARGIN;
    out_printf(out,
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
               "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
               "viewBox=\"0 0 %d %zu\" font-family=\"monospace\" font-size=\"%d\">\n"
               "<style>g:hover rect{stroke:#000;stroke-width:.6}text{pointer-events:none}</style>\n"
               "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
               "<text x=\"%d\" y=\"24\" font-size=\"16\">",
               PAGE_WIDTH, height, PAGE_WIDTH, height, FONT_SIZE, MARGIN);
    out_markup(out, title);
    out_string(out, ", ");
    put_amount(out, graph, graph->boxes.items);
    out_printf(out, "</text>\n<text x=\"%d\" y=\"42\" fill=\"#555\">%s</text>\n", MARGIN,
               graph->baseline ? "Red has a larger share than in the baseline, blue a smaller one. "
                                 "Stacks that only the baseline has are not drawn."
                               : "Callers are below what they call. Orange is user code, blue the "
                                 "kernel and green JIT code.");
    VEC_FOREACH (box, &graph->boxes)
        put_box(out, graph, box);
    out_string(out, "</svg>\n");
}

void flame_graph_write(struct out *out, const struct profile *profile, uint32_t event)
{
    AUTO_PTR(table_destroy)
    struct profile_table *table = table_create_by_keys(profile, "comm", event, false);
    struct graph graph = {.total = table->totals->self};
    add_root(&graph, &profile->events.items[event]);
    uint64_t left = 0;
    VEC_FOREACH (row, &table->rows) {
        if (!is_visible(&graph, row->costs->self))
            break;
        add_box(&graph, (struct box){.name = table_text(table, row, 0),
                                     .left = left,
                                     .weight = row->costs->self,
                                     .samples = row->costs->samples,
                                     .depth = 1});
        graph.tree = call_tree_create(table, row, CALLERS_FIRST);
        add_callees(&graph, call_tree_root(graph.tree), NULL, left, 2);
        call_tree_destroy(graph.tree);
        left += row->costs->self;
    }
    AUTO_FREE char *title = sample_selection_title(profile, event);
    draw(out, &graph, title);
    VEC_FREE(&graph.boxes);
}

/* Commands get no boxes, as two builds may well have different names. */
void flame_graph_write_diff(struct out *out, const struct profile *profile, uint32_t baseline,
                            uint32_t event)
{
    AUTO_PTR(table_destroy)
    struct profile_table *before = table_create_by_keys(profile, "comm", baseline, false);
    AUTO_PTR(table_destroy)
    struct profile_table *after = table_create_by_keys(profile, "comm", event, false);
    AUTO_PTR(call_tree_destroy)
    struct call_tree *old = call_tree_create(before, NULL, CALLERS_FIRST);
    AUTO_PTR(call_tree_destroy)
    struct call_tree *tree = call_tree_create(after, NULL, CALLERS_FIRST);
    struct graph graph = {.total = after->totals->self,
                          .baseline_total = before->totals->self,
                          .tree = tree,
                          .baseline = old};
    add_root(&graph, &profile->events.items[event]);
    add_callees(&graph, call_tree_root(tree), call_tree_root(old), 0, 1);
    AUTO_FREE char *title = sample_selection_title(profile, event);
    draw(out, &graph, title);
    VEC_FREE(&graph.boxes);
}

static int compare_stacks(const void *left, const void *right)
{
    const struct flame_stack *a = left, *b = right;
    for (size_t i = 0; i < MIN(a->depth, b->depth); i++) {
        int order = strcmp(a->frames[i].name, b->frames[i].name);
        if (order)
            return order;
    }
    return COMPARE(b->depth, a->depth);
}

/* The stacks are sorted, and share their first `depth` frames. */
static void add_stacks(struct graph *graph, const struct flame_stack *stacks, size_t count,
                       uint64_t left, size_t depth)
{
    for (size_t first = 0, end = 0; first < count && stacks[first].depth > depth; first = end) {
        const struct flame_frame *frame = &stacks[first].frames[depth];
        uint64_t weight = 0;
        while (end < count && stacks[end].depth > depth &&
               strcmp(stacks[end].frames[depth].name, frame->name) == 0)
            weight += stacks[end++].weight;
        if (is_visible(graph, weight)) {
            add_box(graph, (struct box){.name = frame->name,
                                        .function = frame->function,
                                        .left = left,
                                        .weight = weight,
                                        .samples = weight,
                                        .depth = depth + 1});
            add_stacks(graph, stacks + first, end - first, left, depth + 1);
        }
        left += weight;
    }
}

void flame_graph_write_stacks(struct out *out, const char *title, const char *unit,
                              struct flame_stack *stacks, size_t count)
{
    struct graph graph = {.unit = unit};
    for (size_t i = 0; i < count; i++)
        graph.total += stacks[i].weight;
    if (count)
        qsort(stacks, count, sizeof *stacks, compare_stacks);
    add_box(&graph, (struct box){.name = "all", .weight = graph.total, .samples = graph.total});
    add_stacks(&graph, stacks, count, 0, 0);
    draw(out, &graph, title);
    VEC_FREE(&graph.boxes);
}

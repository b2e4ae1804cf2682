#include "view/text/call_graph_text.h"

#include "view/cells.h"

#include <inttypes.h>

enum {
    MARGIN = 12,
    LEVEL_WIDTH = 11,
    FLAT_FRAME_MARGIN = 16
};

void call_frame_write(struct out *out, const struct profile *profile,
                      const struct profile_frame *frame)
{
    const struct code_frame *source = &frame->frame;
    out_text(out, function_name(source->function));
    if (source->file) {
        out_char(out, ' ');
        source_place_write(out, source->file, source->line, profile->options.full_paths);
    } else if (frame->location && source->function->symbol) {
        out_string(out, " +0x");
        out_hex(out, frame->location->offset - source->function->symbol->start, 0);
    }
    if (source->function->kind == FUNCTION_INLINED)
        out_string(out, " (inlined)");
}

static void put_branch_type(struct out *out, const struct branch_end *end)
{
    const char *type = branch_type_name(end->flags);
    out_printf(out, " %s", type);
    if (text_equals(type, "COND"))
        out_string(out, end->is_backward ? "_BWD" : "_FWD");
    if (end->crosses_small_page)
        out_string(out, end->crosses_huge_page ? " CROSS_2M" : " CROSS_4K");
}

/* Each fact follows a space. */
static void put_branch_facts(struct out *out, const struct branch_totals *totals)
{
    if (!totals->targets && !totals->sources)
        out_string(out, " calltrace");
    if (totals->typed)
        put_branch_type(out, totals->typed);
    if (totals->mispredicted)
        out_printf(out, " predicted:%.1f%%",
                   percent_of(totals->predicted, totals->predicted + totals->mispredicted));
    if (totals->aborted)
        out_printf(out, " abort:%.1f%%", percent_of(totals->aborted, totals->targets));
    if (totals->sources && totals->cycles >= totals->sources)
        out_printf(out, " cycles:%" PRIu64, totals->cycles / totals->sources);
    if (totals->loops)
        out_printf(out, " iter:%" PRIu64, totals->turns / totals->loops);
    if (totals->loop_cycles)
        out_printf(out, " avg_cycles:%" PRIu64, totals->loop_cycles / totals->turns);
}

void call_node_write(struct out *out, const struct profile *profile, const struct call_node *node)
{
    call_frame_write(out, profile, node->frame);
    if (!node->branches)
        return;
    AUTO(out_deinit) struct out facts = {0};
    put_branch_facts(&facts, node->branches);
    if (facts.length)
        out_printf(out, " (%s)", out_peek(&facts) + 1);
}

struct flat_chain {
    const struct call_node *node;
    size_t start, size; /* of its text */
};

struct graph_printer {
    struct out *out;
    const struct profile *profile;
    const struct call_graph_style *style;
    struct call_tree *tree;
    uint64_t total;
    bool colour;
    struct out prefix; /* the bars of a graph, or the frames of a chain so far */
    struct out chain_text;
    VEC(struct flat_chain) chains;
};

static void put_value(struct graph_printer *printer, uint64_t weight, uint64_t samples,
                      uint64_t base)
{
    if (printer->style->value == GRAPH_PERCENT)
        percent_write(printer->out, percent_of(weight, base), 0, 2, printer->colour);
    else
        out_unsigned(printer->out, printer->style->value == GRAPH_COUNT ? samples : weight, 0);
}

static bool reaches(const struct graph_printer *printer, uint64_t weight, uint64_t base)
{
    return percent_of(weight, base) >= printer->style->threshold;
}

static size_t shown_children(const struct graph_printer *printer, const struct call_node *node,
                             uint64_t base)
{
    size_t count = 0;
    while (count < node->child_count && reaches(printer, node->children[count].weight, base))
        count++;
    return printer->style->limit ? MIN(count, printer->style->limit) : count;
}

static void put_prefix(struct graph_printer *printer)
{
    out_bytes(printer->out, printer->prefix.data, printer->prefix.length);
}

static bool goes_on_without_a_choice(const struct call_node *node)
{
    return node->child_count == 1 && !node->end_samples;
}

/* Prints the node and those that follow it without a choice, and returns the last. */
static struct call_node *put_run(struct graph_printer *printer, struct call_node *node)
{
    for (;; node = node->children) {
        call_node_write(printer->out, printer->profile, node);
        out_char(printer->out, '\n');
        call_tree_open(printer->tree, node);
        if (!goes_on_without_a_choice(node))
            return node;
        put_prefix(printer);
    }
}

/* `base` is what a fractal graph's shares are of. */
static void put_branches(struct graph_printer *printer, const struct call_node *node, uint64_t base)
{
    bool fractal = printer->style->form == GRAPH_FRACTAL;
    base = fractal ? base : printer->total;
    size_t count = shown_children(printer, node, base), depth = printer->prefix.length;
    uint64_t rest = base, rest_samples = node->samples;
    for (size_t i = 0; i < count; i++) {
        struct call_node *child = &node->children[i];
        rest -= child->weight;
        rest_samples -= child->samples;
        char bar = i + 1 < count || (fractal && rest) ? '|' : ' ';
        put_prefix(printer);
        out_string(printer->out, "|          \n");
        put_prefix(printer);
        out_printf(printer->out, "%c--", bar);
        put_value(printer, child->weight, child->samples, base);
        out_string(printer->out, "--");

        out_char(&printer->prefix, bar);
        out_repeat(&printer->prefix, ' ', LEVEL_WIDTH - 1);
        const struct call_node *last = put_run(printer, child);
        put_branches(printer, last, last->weight - last->end_weight);
        printer->prefix.length = depth;
    }
    if (fractal && count && rest) {
        put_prefix(printer);
        out_string(printer->out, " --");
        put_value(printer, rest, rest_samples - (base < node->weight ? node->end_samples : 0),
                  base);
        out_string(printer->out, "--[...]\n");
    }
}

/* `shown` is the function that the row itself starts with, which perf does not repeat; or NULL. */
static void put_graph(struct graph_printer *printer, struct call_node *root,
                      const struct code_function *shown)
{
    bool fractal = printer->style->form == GRAPH_FRACTAL;
    if (!shown_children(printer, root, fractal ? root->weight : printer->total))
        return;
    out_repeat(&printer->prefix, ' ', MARGIN);
    if (goes_on_without_a_choice(root) && root->children->frame->frame.function == shown &&
        !root->children->frame->frame.file && !root->children->branches) {
        root = root->children;
        call_tree_open(printer->tree, root);
    }
    if (goes_on_without_a_choice(root)) {
        out_printf(printer->out, "%*s|\n%*s---", MARGIN, "", MARGIN, "");
        out_string(&printer->prefix, "   ");
        root = put_run(printer, root->children);
    }
    put_branches(printer, root, root->weight);
    out_char(printer->out, '\n');
}

static void extend_chain(struct graph_printer *printer, const struct call_node *node)
{
    struct out *path = &printer->prefix;
    if (printer->style->form == GRAPH_FLAT) {
        out_char(path, '\n');
        out_repeat(path, ' ', FLAT_FRAME_MARGIN);
        call_node_write(path, printer->profile, node);
        return;
    }
    out_char(path, path->length ? ';' : ' ');
    size_t start = path->length;
    call_frame_write(path, printer->profile, node->frame);
    folded_name_escape(path, start);
}

static void find_chains(struct graph_printer *printer, struct call_node *node)
{
    call_tree_open(printer->tree, node);
    size_t depth = printer->prefix.length;
    if (node->frame && node->end_samples && reaches(printer, node->end_weight, printer->total)) {
        VEC_PUSH(
            &printer->chains,
            (struct flat_chain){.node = node, .start = printer->chain_text.length, .size = depth});
        out_bytes(&printer->chain_text, printer->prefix.data, depth);
    }
    for (size_t i = 0;
         i < node->child_count && reaches(printer, node->children[i].weight, printer->total); i++) {
        extend_chain(printer, &node->children[i]);
        find_chains(printer, &node->children[i]);
        printer->prefix.length = depth;
    }
}

static int compare_chains(const void *left, const void *right)
{
    const struct flat_chain *a = left, *b = right;
    int order = COMPARE(b->node->end_weight, a->node->end_weight);
    return order ? order : COMPARE(a->start, b->start);
}

static void put_chains(struct graph_printer *printer, struct call_node *root)
{
    bool flat = printer->style->form == GRAPH_FLAT;
    find_chains(printer, root);
    VEC_SORT(&printer->chains, compare_chains);
    if (printer->style->limit)
        printer->chains.count = MIN(printer->chains.count, printer->style->limit);
    VEC_FOREACH (chain, &printer->chains) {
        out_repeat(printer->out, ' ', flat ? LEVEL_WIDTH : 0);
        put_value(printer, chain->node->end_weight, chain->node->end_samples, printer->total);
        out_bytes(printer->out, printer->chain_text.data + chain->start, chain->size);
        out_string(printer->out, flat ? "\n\n" : "\n");
    }
}

void call_graph_write(struct out *out, struct profile_table *table, const struct table_row *row,
                      const struct call_graph_style *style, bool colour)
{
    struct graph_printer printer = {.out = out,
                                    .profile = table->profile,
                                    .style = style,
                                    .tree = NULL,
                                    .total = table->totals[0].self,
                                    .colour = colour};
    if (style->form != GRAPH_FRACTAL &&
        !reaches(&printer, table_weight(table, row, 0), printer.total))
        return;
    bool by_symbol =
        table->query.key_count && text_equals(sort_key_name(table->query.keys), "symbol");
    printer.tree = call_tree_create(table, row, style->order);
    if (style->form == GRAPH_FLAT || style->form == GRAPH_FOLDED)
        put_chains(&printer, call_tree_root(printer.tree));
    else
        put_graph(&printer, call_tree_root(printer.tree), by_symbol ? row->subject.function : NULL);
    call_tree_destroy(printer.tree);
    out_deinit(&printer.prefix);
    out_deinit(&printer.chain_text);
    VEC_FREE(&printer.chains);
}

/* Top-down metrics as a tree, with what it says about the program. */
#include "base/text.h"
#include "event/metrics/topdown.h"
#include "view/text/stat.h"

#include <math.h>

enum {
    INDENT = 2
};

static int name_width(const struct count_row *first, const struct count_row *end)
{
    int width = 0;
    for (const struct count_row *row = first; row < end; row++) {
        const struct topdown_node *node = row->metric.node;
        int needed = node->level * INDENT + (int)text_width(node->metric->table.entry.name);
        width = MAX(width, needed);
    }
    return width;
}

static void put_node(struct counts_view *view, const struct count_metric *metric, int width)
{
    struct out *out = &view->out;
    int indent = metric->node->level * INDENT;
    out_textf(out, " %*s%-*s ", indent, "", width - indent, metric->node->metric->table.entry.name);
    counts_put_metric(view, metric, metric->value, 6);
    out_string(out, isnan(metric->value) ? "" : "%");
    if (metric->is_bottleneck)
        out_string(out, "  <== bottleneck");
    else if (metric->threshold == THRESHOLD_PASSED)
        out_string(out, "  " PAST_THRESHOLD);
    out_char(out, '\n');
}

/* Most descriptions open with words that say nothing, and end their first sentence late. */
static void put_meaning(struct out *out, const char *description)
{
    static const char *const openings[] = {"This metric ", "This category ", "roughly ",
                                           "represents ",  "estimates ",     "is ",
                                           "Counts "};
    for (size_t i = 0; i < COUNT_OF(openings); i++)
        if (text_after(description, openings[i]))
            description += strlen(openings[i]);
    const char *stop = strstr(description, ". ");
    size_t size = stop ? (size_t)(stop - description) : strlen(description);
    size -= size && description[size - 1] == '.';
    out_string(out, size ? ": " : "");
    out_text_bytes(out, description, size);
}

static void put_conclusion(struct out *out, const struct count_row *first,
                           const struct count_row *end)
{
    bool known = true;
    for (const struct count_row *row = first; row < end; row++) {
        const struct topdown_node *node = row->metric.node;
        known &= node->level > 1 || !isnan(row->metric.value);
        if (!row->metric.is_bottleneck)
            continue;
        const struct table_entry *entry = &node->metric->table.entry;
        out_textf(out, "\n The bottleneck is %s, at %.1f%%", entry->name, row->metric.value);
        put_meaning(out, entry->description);
        out_string(out, ".\n");
        if (node->has_parts && (row + 1 == end || row[1].metric.node->level <= node->level))
            out_textf(out, " --td-level %d splits it, and -M %s_group counts its parts alone.\n",
                      node->level + 1, entry->name);
        return;
    }
    out_string(out, known ? "\n No stall is large enough to be a bottleneck.\n"
                          : "\n Some events were not counted, so the bottleneck is unknown.\n");
}

/* Events that take turns, or a part that was left out, can give shares that cannot be true. */
static void put_doubt(struct out *out, const struct count_row *first, const struct count_row *end)
{
    const double tolerance = 10;
    double sum = 0, least = 0;
    for (const struct count_row *row = first; row < end; row++) {
        if (row->metric.node->level == 1) {
            sum += row->metric.value;
            least = MIN(least, row->metric.value);
        }
    }
    if (fabs(sum - 100) > tolerance || least < -tolerance)
        out_string(out, " The top level is no true split of the slots, so do not rely on that.\n");
}

static bool in_same_tree(const struct count_row *a, const struct count_row *b)
{
    return count_is_in_tree(b) &&
           metrics_share_core(a->metric.node->metric, b->metric.node->metric);
}

const struct count_row *counts_put_tree(struct counts_view *view, const struct count_table *table,
                                        const struct count_row *first)
{
    struct out *out = &view->out;
    const struct count_row *end = first, *place_end = counts_end_of_place(table, first);
    while (end < place_end && in_same_tree(first, end))
        end++;
    out_repeat(out, '\n', first > table->rows.items);
    const char *titles[] = {first->place.label, first->cgroup, first->metric.node->metric->core};
    bool titled = false;
    for (size_t i = 0; i < COUNT_OF(titles); i++) {
        if (titles[i] && *titles[i]) {
            out_textf(out, " %s", titles[i]);
            titled = true;
        }
    }
    out_string(out, titled ? ":\n" : "");
    int width = name_width(first, end);
    for (const struct count_row *row = first; row < end; row++)
        put_node(view, &row->metric, width);
    put_conclusion(out, first, end);
    put_doubt(out, first, end);
    out_repeat(out, '\n', end < place_end && !count_is_in_tree(end));
    return end;
}

bool count_is_in_tree(const struct count_row *row)
{
    return row->metric.node && row->metric.node->level;
}

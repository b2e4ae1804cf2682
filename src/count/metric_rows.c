#include "count/metric_rows.h"

#include "base/clock.h"
#include "base/text.h"

#include <math.h>

/* Where the tables give no threshold, a stall matters from this share of the slots. */
static const double notable_percent = 20;

/* One event in one place, over all of its PMUs. */
struct metric_cell {
    double count;  /* NaN if any part is missing */
    size_t anchor; /* its first row among those shown, plus one */
};

struct anchored_metric {
    size_t anchor, order;
    struct count_metric metric;
};

struct metric_sheet {
    const struct metric_plan *plan;
    double seconds;
    struct map cells;
    VEC(struct anchored_metric) results;
    struct arena arena;
};

static void sheet_deinit(struct metric_sheet *sheet)
{
    map_deinit(&sheet->cells);
    VEC_FREE(&sheet->results);
    arena_deinit(&sheet->arena);
}

/* --for-each-cgroup repeats all the events. */
static uint32_t event_of(const struct metric_plan *plan, const struct count_row *row)
{
    return row->event->logical % (uint32_t)plan->end_event;
}

static bool is_for_metrics(const struct metric_plan *plan, const struct count_row *row)
{
    return event_of(plan, row) >= plan->first_event;
}

static uint64_t cell_key(const struct count_row *place, uint32_t event)
{
    const uint64_t parts[] = {event, place->place.kind, place->place.key,
                              place->cgroup ? hash_text(place->cgroup) : 0};
    return hash_bytes(parts, sizeof parts);
}

static struct metric_cell *cell_of(struct metric_sheet *sheet, const struct count_row *row)
{
    uint64_t key = cell_key(row, event_of(sheet->plan, row));
    struct metric_cell *cell = map_get_pointer(&sheet->cells, key);
    if (!cell)
        map_set_pointer(&sheet->cells, key, cell = ARENA_NEW(&sheet->arena, struct metric_cell));
    return cell;
}

/* Formulas take counts before their scale, and the times that stat measures in seconds. */
static double count_in(const struct metric_sheet *sheet, const struct count_row *place,
                       uint32_t event)
{
    if (event == NOT_PLANNED)
        return NAN;
    enum event_tool tool = sheet->plan->machine.list->events.items[event].tool;
    if (tool == TOOL_DURATION_TIME)
        return sheet->seconds;
    const struct metric_cell *cell = map_get_pointer(&sheet->cells, cell_key(place, event));
    if (!cell)
        return NAN;
    return tool ? cell->count / NS_PER_S : cell->count;
}

static double evaluate(const struct metric_sheet *sheet, const struct count_row *place,
                       const struct formula *formula, const uint32_t *events)
{
    if (!formula->expr)
        return NAN;
    AUTO_FREE double *counts = NEW_ARRAY(double, formula->input_count + 1);
    for (size_t i = 0; i < formula->input_count; i++)
        counts[i] = count_in(sheet, place, events[i]);
    return formula_evaluate(formula, counts);
}

static struct count_metric work_out(const struct metric_sheet *sheet, const struct count_row *place,
                                    const struct planned_metric *planned)
{
    const struct vendor_metric *metric = planned->node.metric;
    const struct table_entry *entry = &metric->table.entry;
    struct count_metric result = {
        .unit = planned->label,
        .value = entry->scale * evaluate(sheet, place, &metric->value, planned->value_events),
        .decimals = metric_is_percentage(metric) ? 1 : 3,
        .node = &planned->node};
    double passed = evaluate(sheet, place, &metric->threshold, planned->threshold_events);
    if (!isnan(passed) && !isnan(result.value))
        result.threshold = passed != 0 ? THRESHOLD_PASSED : THRESHOLD_KEPT;
    return result;
}

static size_t anchor_of(const struct metric_sheet *sheet, const struct count_row *place,
                        const struct planned_metric *planned, size_t otherwise)
{
    for (size_t i = 0; i < planned->node.metric->value.input_count; i++) {
        const struct metric_cell *cell =
            map_get_pointer(&sheet->cells, cell_key(place, planned->value_events[i]));
        if (cell && cell->anchor)
            return cell->anchor - 1;
    }
    return otherwise;
}

static bool could_be_bottleneck(const struct count_metric *metric)
{
    const struct topdown_node *node = metric->node;
    if (metric->threshold)
        return metric->threshold == THRESHOLD_PASSED;
    if (node->level > 1)
        return metric->value > 0;
    return topdown_is_stall(node->metric) && metric->value >= notable_percent;
}

/* Useful work is the limit only if no stall is worth a look. */
static bool weighs_more(const struct count_metric *a, const struct count_metric *b)
{
    bool stalls = topdown_is_stall(a->node->metric);
    if (a->node->level == 1 && stalls != topdown_is_stall(b->node->metric))
        return stalls;
    return a->value > b->value;
}

/* From the roots down, follows the largest part that is worth a look. */
static void mark_bottleneck(struct anchored_metric *first, const struct anchored_metric *end)
{
    struct anchored_metric *chosen = NULL;
    for (int level = 1;; level++) {
        struct anchored_metric *best = NULL;
        for (struct anchored_metric *each = chosen ? chosen + 1 : first;
             each < end && each->metric.node->level >= level; each++)
            if (each->metric.node->level == level && could_be_bottleneck(&each->metric) &&
                (!best || weighs_more(&each->metric, &best->metric)))
                best = each;
        if (!best)
            break;
        chosen = best;
    }
    if (chosen)
        chosen->metric.is_bottleneck = true;
}

static void mark_bottlenecks(struct anchored_metric *first, const struct anchored_metric *end)
{
    while (first < end && first->metric.node->level) {
        struct anchored_metric *next = first;
        while (next < end && next->metric.node->level &&
               metrics_share_core(next->metric.node->metric, first->metric.node->metric))
            next++;
        mark_bottleneck(first, next);
        first = next;
    }
}

static void add_place(struct metric_sheet *sheet, const struct count_row *place, size_t index,
                      bool alone)
{
    size_t first = sheet->results.count;
    VEC_FOREACH (planned, &sheet->plan->metrics)
        VEC_PUSH(&sheet->results,
                 (struct anchored_metric){.anchor = alone ? index
                                                          : anchor_of(sheet, place, planned, index),
                                          .order = sheet->results.count,
                                          .metric = work_out(sheet, place, planned)});
    mark_bottlenecks(sheet->results.items + first, sheet->results.items + sheet->results.count);
}

static int compare_anchors(const void *a, const void *b)
{
    const struct anchored_metric *left = a, *right = b;
    int by_anchor = COMPARE(left->anchor, right->anchor);
    return by_anchor ? by_anchor : COMPARE(left->order, right->order);
}

static void merge_results(struct metric_sheet *sheet, bool alone, struct count_table *table)
{
    AUTO_VEC __typeof__(table->rows) rows = STEAL_VEC(&table->rows);
    VEC_SORT(&sheet->results, compare_anchors);
    for (size_t i = 0, next = 0; i < rows.count; i++) {
        struct count_row row = rows.items[i];
        bool own = is_for_metrics(sheet->plan, &row);
        if (own)
            row.metric = (struct count_metric){0};
        row.only_metric = own && alone;
        for (; next < sheet->results.count && sheet->results.items[next].anchor == i; next++) {
            row.metric = sheet->results.items[next].metric;
            VEC_PUSH(&table->rows, row);
            row.only_metric = true;
        }
        if (!row.only_metric)
            VEC_PUSH(&table->rows, row);
    }
}

void metric_rows_add(const struct metric_plan *plan, const struct count_table *all, bool alone,
                     struct count_table *shown)
{
    AUTO(sheet_deinit) struct metric_sheet sheet = {.plan = plan, .seconds = all->elapsed.value};
    VEC_FOREACH (row, &all->rows)
        if (is_for_metrics(plan, row))
            cell_of(&sheet, row)->count += row->state == COUNT_COUNTED ? row->count.value : NAN;
    for (size_t i = shown->rows.count; i--;)
        if (is_for_metrics(plan, &shown->rows.items[i]))
            cell_of(&sheet, &shown->rows.items[i])->anchor = i + 1;
    AUTO(map_deinit) struct map places = {0};
    VEC_FOREACH (row, &shown->rows) {
        if (!is_for_metrics(plan, row))
            continue;
        shown->metrics_are_estimates |= count_is_estimate(row);
        if (!(*map_at(&places, cell_key(row, 0)))++)
            add_place(&sheet, row, row - shown->rows.items, alone);
    }
    merge_results(&sheet, alone, shown);
}

/* The layouts for programs. They never depend on the locale. */
#include "view/text/stat.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "event/event.h"

#include <math.h>
#include <time.h>

const char *count_state_label(const struct count_row *row)
{
    static const char *const excuses[] = {[COUNT_NOT_COUNTED] = "<not counted>",
                                          [COUNT_NOT_SUPPORTED] = "<not supported>",
                                          [COUNT_NOT_PERMITTED] = "<not permitted>"};
    return excuses[row->state];
}

double count_scaled(const struct count_row *row)
{
    return row->count.value * row->event->scale;
}

int count_decimals(const struct count_row *row)
{
    return floor(row->event->scale) < row->event->scale ? 2 : 0;
}

double count_running_percent(const struct count_row *row)
{
    return row->enabled.value > 0 ? 100 * row->running.value / row->enabled.value : 100;
}

const struct count_row *counts_end_of_place(const struct count_table *table,
                                            const struct count_row *first)
{
    const struct count_row *row = first;
    while (row < table->rows.items + table->rows.count && row->cgroup == first->cgroup &&
           text_equals(row->place.label, first->place.label))
        row++;
    return row;
}

static void put_csv_start(struct counts_view *view, const struct count_table *table,
                          const struct count_row *row)
{
    struct out *out = &view->out;
    const char *separator = view->style.separator;
    if (table->is_interval)
        out_printf(out, "%16.9f%s", (double)table->time_ns / NS_PER_S, separator);
    else if (view->intervals && !view->style.unmarked_summary)
        out_printf(out, "%16s%s", "summary", separator);
    if (table->aggregation != AGGREGATE_ALL) {
        out_csv_field(out, row->place.label, separator);
        out_string(out, separator);
    }
    if (table->aggregation > AGGREGATE_CPU)
        out_printf(out, "%u%s", row->cpu_count, separator);
}

static void put_csv_field(struct counts_view *view, const char *text)
{
    out_string(&view->out, view->style.separator);
    out_csv_field(&view->out, text ? text : "", view->style.separator);
}

static bool has_metric(const struct count_row *row)
{
    return row->metric.unit && !isnan(row->metric.value);
}

static void put_csv_count(struct counts_view *view, const struct count_table *table,
                          const struct count_row *row)
{
    struct out *out = &view->out;
    const char *separator = view->style.separator;
    if (count_state_label(row))
        out_string(out, count_state_label(row));
    else
        out_printf(out, "%.*f", count_decimals(row), count_scaled(row));
    put_csv_field(view, row->event->unit);
    put_csv_field(view, row->name);
    if (table->has_cgroups)
        put_csv_field(view, row->cgroup);
    if (table->elapsed.count > 1)
        out_printf(out, "%s%.2f%%", separator, mean_error_percent(&row->count));
    out_printf(out, "%s%.0f%s%.2f%s", separator, row->running.value, separator,
               count_running_percent(row), separator);
}

static void put_csv_row(struct counts_view *view, const struct count_table *table,
                        const struct count_row *row)
{
    struct out *out = &view->out;
    put_csv_start(view, table, row);
    if (row->only_metric) {
        enum {
            CGROUP_FIELD = 3,
            COUNT_FIELDS = 5
        };
        int fields = COUNT_FIELDS + table->has_cgroups + (table->elapsed.count > 1);
        for (int field = 1; field <= fields; field++)
            put_csv_field(view, field == CGROUP_FIELD ? row->cgroup : NULL);
    } else {
        put_csv_count(view, table, row);
    }
    if (has_metric(row))
        out_printf(out, "%.*f", row->metric.decimals, row->metric.value);
    put_csv_field(view, row->metric.unit);
    out_char(out, '\n');
}

const char *count_place_title(enum count_aggregation kind)
{
    static const char *const titles[] = {
        [AGGREGATE_THREAD] = "thread",   [AGGREGATE_CPU] = "CPU",  [AGGREGATE_CORE] = "core",
        [AGGREGATE_CACHE] = "cache",     [AGGREGATE_DIE] = "die",  [AGGREGATE_SOCKET] = "socket",
        [AGGREGATE_CLUSTER] = "cluster", [AGGREGATE_NODE] = "node"};
    return titles[kind];
}

static void put_json_start(struct json *json, const struct count_table *table,
                           const struct count_row *row)
{
    json_object(json, NULL);
    if (table->is_interval)
        json_printf(json, "interval", "%.9f", (double)table->time_ns / NS_PER_S);
    enum count_aggregation kind = row->place.kind;
    if (kind == AGGREGATE_CPU)
        json_string(json, "cpu", row->place.label + strlen("CPU"));
    else if (kind != AGGREGATE_ALL)
        json_string(json, count_place_title(kind), row->place.label);
    if (kind > AGGREGATE_CPU)
        json_unsigned(json, "aggregate-number", row->cpu_count);
}

static void put_json_count(struct json *json, const struct count_table *table,
                           const struct count_row *row)
{
    if (count_state_label(row))
        json_string(json, "counter-value", count_state_label(row));
    else
        json_printf(json, "counter-value", "\"%f\"", count_scaled(row));
    json_string(json, "unit", row->event->unit);
    json_string(json, "event", row->name);
    if (table->has_cgroups)
        json_string(json, "cgroup", row->cgroup ? row->cgroup : "");
    if (table->elapsed.count > 1)
        json_printf(json, "variance", "%.2f", mean_error_percent(&row->count));
    json_printf(json, "event-runtime", "%.0f", row->running.value);
    json_printf(json, "pcnt-running", "%.2f", count_running_percent(row));
    if (count_is_estimate(row))
        json_bool(json, "multiplexed", true);
}

static void put_json_row(struct json *json, const struct count_table *table,
                         const struct count_row *row)
{
    const struct count_metric *metric = &row->metric;
    put_json_start(json, table, row);
    if (row->only_metric)
        json_optional(json, "cgroup", row->cgroup);
    else
        put_json_count(json, table, row);
    if (isnan(metric->value))
        json_literal(json, "metric-value", "null");
    else
        json_printf(json, "metric-value", "%f", metric->value);
    json_string(json, "metric-unit", metric->unit ? metric->unit : "");
    if (metric->threshold)
        json_string(json, "metric-threshold",
                    metric->threshold == THRESHOLD_PASSED ? "bad" : "good");
    json_finish(json, "");
}

/* With --metric-only, a place's line has a column for each event, with a metric or not, so that
 * the columns stay put. Rates are in events per second for the same reason. */
static void put_csv_metrics(struct counts_view *view, const struct count_table *table,
                            const struct count_row *first, const struct count_row *end)
{
    struct out *out = &view->out;
    const char *separator = view->style.separator;
    if (first == table->rows.items && !view->intervals) {
        int skipped = table->is_interval + (table->aggregation != AGGREGATE_ALL) +
                      (table->aggregation > AGGREGATE_CPU);
        while (skipped--)
            out_string(out, separator);
        for (const struct count_row *row = first; row < end; row++) {
            AUTO_FREE char *title = count_metric_title(row);
            out_csv_field(out, title, separator);
            out_string(out, separator);
        }
        out_char(out, '\n');
    }
    put_csv_start(view, table, first);
    for (const struct count_row *row = first; row < end; row++) {
        if (has_metric(row))
            out_printf(out, "%.*f", row->metric.decimals, count_metric_value(row));
        out_string(out, separator);
    }
    out_char(out, '\n');
}

static void put_json_metrics(struct json *json, const struct count_table *table,
                             const struct count_row *first, const struct count_row *end)
{
    put_json_start(json, table, first);
    for (const struct count_row *row = first; row < end; row++) {
        AUTO_FREE char *title = count_metric_title(row);
        if (has_metric(row))
            json_printf(json, title, "\"%.*f\"", row->metric.decimals, count_metric_value(row));
        else
            json_string(json, title, "none");
    }
    json_finish(json, "");
}

char *count_metric_title(const struct count_row *row)
{
    const struct count_metric *metric = &row->metric;
    if (metric->unit && !metric->multiple)
        return xasprintf("%s%s", metric->percent ? "% " : "", metric->unit);
    return xasprintf("%s%s", row->name, metric->unit ? "/sec" : "");
}

double count_metric_value(const struct count_row *row)
{
    return row->metric.value * (row->metric.multiple > 0 ? row->metric.multiple : 1);
}

void counts_put_date(struct counts_view *view, const struct count_table *table)
{
    time_t start = time(NULL) - (time_t)table->elapsed.value;
    if (!view->style.json)
        out_printf(&view->out, "# started on %s\n", ctime_r(&start, (char[32]){0}));
}

void counts_put(struct counts_view *view, const struct count_table *table)
{
    const struct counts_style *style = &view->style;
    struct json json = {.out = &view->out, .style = JSON_WIDE};
    if (!style->json && !style->separator) {
        counts_put_text(view, table);
    } else if (style->metrics_only) {
        for (size_t i = 0; i < table->rows.count;) {
            const struct count_row *first = &table->rows.items[i];
            const struct count_row *end = counts_end_of_place(table, first);
            if (style->json)
                put_json_metrics(&json, table, first, end);
            else
                put_csv_metrics(view, table, first, end);
            i += end - first;
        }
    } else {
        VEC_FOREACH (row, &table->rows) {
            if (style->json)
                put_json_row(&json, table, row);
            else
                put_csv_row(view, table, row);
        }
    }
    view->intervals += table->is_interval;
}

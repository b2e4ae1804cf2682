/* The layout for people. */
#include "base/clock.h"
#include "base/terminal.h"
#include "event/event.h"
#include "view/text/stat.h"

#include <locale.h>
#include <math.h>

enum {
    COUNT_WIDTH = 18,
    NAME_WIDTH = 32,
    CGROUP_WIDTH = 16,
    METRIC_UNIT_WIDTH = 26,
    INTERVALS_PER_HEADER = 25,
};

struct columns {
    int place, unit, name, cgroup;
};

static void widen(int *width, const char *text)
{
    int needed = text ? (int)text_width(text) : 0;
    *width = MAX(*width, needed);
}

static struct columns measure(const struct count_table *table)
{
    struct columns columns = {.place = (int)strlen("thread"),
                              .unit = (int)strlen("unit"),
                              .name = NAME_WIDTH,
                              .cgroup = CGROUP_WIDTH};
    VEC_FOREACH (row, &table->rows) {
        widen(&columns.place, row->place.label);
        widen(&columns.unit, row->event->unit);
        widen(&columns.name, row->name);
        widen(&columns.cgroup, row->cgroup);
    }
    return columns;
}

static void end_line(struct out *out)
{
    out_trim_spaces(out);
    out_char(out, '\n');
}

static void put_line_start(struct out *out, const struct count_table *table,
                           const struct columns *columns, const struct count_row *row)
{
    if (table->is_interval)
        out_printf(out, "%16.9f ", (double)table->time_ns / NS_PER_S);
    if (table->aggregation != AGGREGATE_ALL)
        out_textf(out, "%*s ",
                  table->aggregation == AGGREGATE_THREAD ? columns->place : -columns->place,
                  row->place.label);
    if (table->aggregation > AGGREGATE_CPU)
        out_printf(out, "%4u ", row->cpu_count);
}

static void put_header_start(struct out *out, const struct count_table *table,
                             const struct columns *columns)
{
    if (table->is_interval)
        out_printf(out, "#%15s ", "time");
    if (table->aggregation != AGGREGATE_ALL)
        out_printf(out, "%-*s ", columns->place, count_place_title(table->aggregation));
    if (table->aggregation > AGGREGATE_CPU)
        out_string(out, "cpus ");
}

void counts_put_metric(struct counts_view *view, const struct count_metric *metric, double value,
                       int width)
{
    /* The heats' colours are perf's for thresholds too. */
    static const double heats[] = {[THRESHOLD_KEPT] = 1, [THRESHOLD_PASSED] = 100};
    double heat = heats[metric->threshold];
    if (isnan(value))
        out_printf(&view->out, "%*s", width, "-");
    else
        out_printf(&view->out, "%s%*.*f%s", heat_start(view->style.colour, heat), width,
                   metric->decimals, value, heat_end(view->style.colour, heat));
}

static void put_row(struct counts_view *view, const struct count_table *table,
                    const struct columns *columns, const struct count_row *row)
{
    struct out *out = &view->out;
    put_line_start(out, table, columns, row);
    if (row->only_metric)
        out_repeat(out, ' ', COUNT_WIDTH + 1);
    else if (count_state_label(row))
        out_printf(out, "%*s ", COUNT_WIDTH, count_state_label(row));
    else
        out_printf(out, view->style.plain_numbers ? "%*.*f " : "%'*.*f ", COUNT_WIDTH,
                   count_decimals(row), count_scaled(row));
    out_textf(out, "%-*s %-*s", columns->unit, row->only_metric ? "" : row->event->unit,
              columns->name, row->only_metric ? "" : row->name);
    if (table->has_cgroups)
        out_textf(out, " %-*s", columns->cgroup, row->cgroup ? row->cgroup : "");
    const struct count_metric *metric = &row->metric;
    if (metric->unit) {
        out_string(out, " # ");
        counts_put_metric(view, metric, metric->value, 8 - metric->percent);
        out_textf(out, "%s %-*s", metric->percent ? "%" : "", METRIC_UNIT_WIDTH, metric->unit);
    } else {
        out_repeat(out, ' ', 12 + METRIC_UNIT_WIDTH);
    }
    if (!row->only_metric && row->count.count > 1 && row->count.value > 0)
        out_printf(out, "  ( +-%6.2f%% )", mean_error_percent(&row->count));
    if (!row->only_metric && row->running.value < row->enabled.value)
        out_printf(out, "  (%.2f%%)", count_running_percent(row));
    if (metric->threshold == THRESHOLD_PASSED)
        out_string(out, "  " PAST_THRESHOLD);
    end_line(out);
}

static void put_metric_lines(struct counts_view *view, const struct count_table *table,
                             const struct columns *columns, bool with_header)
{
    struct out *out = &view->out;
    for (size_t i = 0; i < table->rows.count;) {
        const struct count_row *first = &table->rows.items[i];
        const struct count_row *end = counts_end_of_place(table, first);
        for (int is_header = with_header && !i; is_header >= 0; is_header--) {
            if (is_header)
                put_header_start(out, table, columns);
            else
                put_line_start(out, table, columns, first);
            for (const struct count_row *row = first; row < end; row++) {
                AUTO_FREE char *title = count_metric_title(row);
                int width = MAX((int)text_width(row->name) + 6, METRIC_UNIT_WIDTH + 4);
                if (row->only_metric)
                    width = MAX((int)text_width(title) + 2, COUNT_WIDTH / 2);
                else if (row->state > COUNT_COUNTED)
                    continue;
                if (is_header)
                    out_text_padded(out, title, width);
                else if (row->metric.unit)
                    counts_put_metric(view, &row->metric, count_metric_value(row), width);
                else
                    out_repeat(out, ' ', width);
            }
            end_line(out);
        }
        i += end - first;
    }
}

static void put_spread_of_runs(struct out *out, const struct count_table *table, bool each_run)
{
    double mean = table->elapsed.value, error = mean_error(&table->elapsed);
    int decimals = error > 0 ? (int)fmin(fmax(2 - floor(log10(error)), 0), 9) : 9;
    if (each_run) {
        out_string(out, "       # Table of individual measurements:\n");
        VEC_FOREACH (seconds, &table->elapsed_by_run) {
            out_printf(out, "%*.*f (%+.*f) ", COUNT_WIDTH, decimals, *seconds, decimals,
                       *seconds - mean);
            out_repeat(out, '#',
                       1 + (mean > 0 ? (int)fmin(fabs(*seconds - mean) / mean * 20, 40) : 0));
            out_char(out, '\n');
        }
        out_string(out, "\n       # Final result:\n");
    }
    out_printf(out, "%*.*f +- %.*f seconds time elapsed  ( +-%6.2f%% )\n", COUNT_WIDTH, decimals,
               mean, decimals, error, mean_error_percent(&table->elapsed));
}

static void put_footer(struct counts_view *view, const struct count_table *table)
{
    struct out *out = &view->out;
    out_char(out, '\n');
    if (table->elapsed.count > 1) {
        put_spread_of_runs(out, table, view->style.run_table);
    } else {
        out_printf(out, "%*.9f seconds time elapsed\n", COUNT_WIDTH, table->elapsed.value);
        if (table->has_usage)
            out_printf(out, "\n%*.9f seconds user\n%*.9f seconds sys\n", COUNT_WIDTH,
                       table->user.value, COUNT_WIDTH, table->system.value);
    }
    bool multiplexed = false;
    VEC_FOREACH (row, &table->rows)
        multiplexed |= !row->only_metric && row->running.value < row->enabled.value;
    if (multiplexed)
        out_printf(out,
                   "\n An event marked (N%%) had a counter for only that share of the time%s.\n",
                   view->style.unscaled ? "" : ", so its count is an estimate");
    else if (table->metrics_are_estimates)
        out_string(out,
                   "\n The events took turns on the counters, so the metrics are estimates.\n");
    out_char(out, '\n');
}

static void put_table(struct counts_view *view, const struct count_table *table)
{
    struct out *out = &view->out;
    struct columns columns = measure(table);
    bool with_header = !table->is_interval || view->style.clears_screen ||
                       view->intervals % INTERVALS_PER_HEADER == 0;
    if (!table->is_interval) {
        out_textf(out, "\n Performance counter stats for %s", table->subject);
        if (table->elapsed.count > 1)
            out_printf(out, " (%u runs)", table->elapsed.count);
        out_string(out, ":\n\n");
    } else if (view->style.clears_screen) {
        out_string(out, "\033[H\033[2J");
    }
    if (view->style.metrics_only) {
        put_metric_lines(view, table, &columns, with_header);
    } else {
        if (table->is_interval && with_header) {
            put_header_start(out, table, &columns);
            out_printf(out, "%*s %-*s events\n", COUNT_WIDTH, "counts", columns.unit, "unit");
        }
        for (size_t i = 0; i < table->rows.count;) {
            if (count_is_in_tree(&table->rows.items[i]))
                i = counts_put_tree(view, table, &table->rows.items[i]) - table->rows.items;
            else
                put_row(view, table, &columns, &table->rows.items[i++]);
        }
    }
    if (!table->is_interval)
        put_footer(view, table);
}

void counts_put_text(struct counts_view *view, const struct count_table *table)
{
    locale_t numbers = view->style.plain_numbers ? NULL : duplocale(LC_GLOBAL_LOCALE);
    locale_t users = numbers ? newlocale(LC_NUMERIC_MASK, "", numbers) : NULL;
    locale_t before = uselocale(users);
    put_table(view, table);
    uselocale(before);
    if (users || numbers)
        freelocale(users ? users : numbers);
}

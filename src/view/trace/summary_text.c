#include "view/trace/trace_view.h"

#include "base/clock.h"

#include <inttypes.h>
#include <math.h>

enum {
    BAR_WIDTH = 40,
    USUAL_ROWS = 20,
};

static void out_amount(struct out *out, wide_number amount, const struct query_key *key)
{
    static const char *const units[] = {"us", "ms", "s"};
    if (key->kind != KEY_DURATION || amount < 1000) {
        out_wide_number(out, amount);
        out_string(out, key->kind == KEY_DURATION ? "ns" : "");
        return;
    }
    double scaled = (double)amount / 1000;
    size_t unit = 0;
    for (; scaled >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        scaled /= 1000;
    out_printf(out, "%.*f%s", (scaled < 9.995) + (scaled < 99.95), scaled, units[unit]);
}

/* Cells are written as lines of tab-ended text, which escaped values never hold, and aligned later.
 */
static void write_header(struct out *cells, const struct summary_query *query)
{
    out_string(cells, "count\t");
    if (query->sum.name)
        out_printf(cells, "sum(%s)\t", query->sum.name);
    for (int i = 0; query->spread.name && i < HISTOGRAM_FIGURE_COUNT; i++)
        out_printf(cells, "%s\t", histogram_figure_names[i]);
    VEC_FOREACH (key, &query->keys)
        if (key->kind != KEY_STACK)
            out_printf(cells, "%s\t", key->name);
}

static void write_cells(struct out *cells, const struct summary_query *query,
                        const struct summary_row *row)
{
    out_unsigned(cells, row->count, 0);
    out_char(cells, '\t');
    if (query->sum.name) {
        out_amount(cells, row->sum, &query->sum);
        out_char(cells, '\t');
    }
    for (int i = 0; row->spread && i < HISTOGRAM_FIGURE_COUNT; i++) {
        if (row->spread->count)
            out_amount(cells, histogram_figure(row->spread, i), &query->spread);
        out_string(cells, row->spread->count ? "\t" : "?\t");
    }
    const char *packed = row->keys;
    VEC_FOREACH (key, &query->keys) {
        struct value value = value_unpack(&packed);
        if (key->kind != KEY_STACK) {
            out_value(cells, &value, false);
            out_char(cells, '\t');
        }
    }
}

struct summary_layout {
    size_t columns;
    size_t number_columns; /* these come first, and are aligned on the right */
    size_t *widths;
};

/* Also ends each cell with a zero byte. */
static void measure_cells(struct summary_layout *layout, char *cells)
{
    enum {
        WIDEST_COLUMN = 60
    };
    for (size_t column = 0; *cells; column = (column + 1) % layout->columns) {
        char *end = strchr(cells, '\t');
        *end = 0;
        layout->widths[column] = MAX(layout->widths[column], MIN(text_width(cells), WIDEST_COLUMN));
        cells = end + 1;
    }
}

/* Returns the cells of the next line. */
static const char *print_cells(struct out *out, const struct summary_layout *layout,
                               const char *cells)
{
    for (size_t column = 0; column < layout->columns; column++) {
        ptrdiff_t padding = (ptrdiff_t)layout->widths[column] - (ptrdiff_t)text_width(cells);
        bool on_right = column < layout->number_columns;
        out_repeat(out, ' ', 2 + (on_right ? padding : 0));
        out_string(out, cells);
        out_repeat(out, ' ', on_right || column + 1 == layout->columns ? 0 : padding);
        cells += strlen(cells) + 1;
    }
    out_char(out, '\n');
    return cells;
}

static void print_stacks(struct out *out, const struct summary_query *query,
                         const struct summary_row *row)
{
    const char *packed = row->keys;
    for (size_t key = 0; key < query->keys.count; key++) {
        struct value value = value_unpack(&packed);
        for (size_t i = 0; value.kind == VALUE_STACK && i < value.number; i++) {
            out_repeat(out, ' ', 12);
            out_text(out, function_name(value.stack[i]));
            out_char(out, '\n');
        }
    }
}

static void print_bars(struct out *out, const struct histogram *spread, const struct query_key *key)
{
    AUTO_VEC histogram_bar_vec bars = {0};
    histogram_bars(spread, &bars);
    uint64_t most = 1;
    VEC_FOREACH (bar, &bars)
        most = MAX(most, bar->count);
    out_char(out, '\n');
    VEC_FOREACH (bar, &bars) {
        AUTO(out_deinit) struct out range = {0};
        out_amount(&range, bar->min, key);
        if (bar->max != bar->min) {
            out_string(&range, " .. ");
            out_amount(&range, bar->max, key);
        }
        out_text_padded(out, out_peek(&range), 28);
        out_unsigned(out, bar->count, 11);
        out_string(out, " |");
        out_repeat(out, '#', (ptrdiff_t)((bar->count * BAR_WIDTH + most - 1) / most));
        out_char(out, '\n');
    }
    out_char(out, '\n');
}

static void print_rest(struct out *out, const struct hit_summary *summary, size_t shown)
{
    uint64_t hits = 0;
    for (size_t i = shown; i < summary->rows.count; i++)
        hits += summary->rows.items[i].count;
    if (hits)
        out_printf(out, "# %zu more rows, with a count of %" PRIu64 "; --limit 0 shows all\n",
                   summary->rows.count - shown, hits);
}

static void print_table(struct out *out, const struct hit_summary *summary,
                        const struct query_options *options)
{
    size_t shown = MIN(summary->rows.count, options->limit ? options->limit : USUAL_ROWS);
    bool has_bars = options->hist || !options->by.count;
    const struct summary_query *query = &summary->query;
    AUTO(out_deinit) struct out cells = {0};
    write_header(&cells, query);
    struct summary_layout layout = {.number_columns =
                                        1 + (query->sum.name != NULL) +
                                        (query->spread.name ? HISTOGRAM_FIGURE_COUNT : 0)};
    for (size_t i = 0; i < cells.length; i++)
        layout.columns += cells.data[i] == '\t';
    for (size_t i = 0; i < shown; i++)
        write_cells(&cells, query, &summary->rows.items[i]);
    AUTO_FREE size_t *widths = layout.widths = NEW_ARRAY(size_t, layout.columns);
    measure_cells(&layout, (char *)out_peek(&cells));

    const char *next = print_cells(out, &layout, cells.data);
    for (size_t i = 0; i < shown; i++) {
        const struct summary_row *row = &summary->rows.items[i];
        next = print_cells(out, &layout, next);
        print_stacks(out, query, row);
        if (has_bars && row->spread && row->spread->count)
            print_bars(out, row->spread, &query->spread);
    }
    print_rest(out, summary, shown);
}

/* The standard error of the mean, as a percentage of the mean: what perf calls stddev. */
static double relative_error(const struct histogram *spread)
{
    if (spread->count < 2 || !spread->sum)
        return 0;
    double count = (double)spread->count, mean = (double)spread->sum / count;
    double variance = MAX(spread->squares - count * mean * mean, 0) / (count - 1);
    return 100 * sqrt(variance / count) / mean;
}

static void print_syscall_row(struct out *out, const char *name, const struct summary_row *row)
{
    const struct histogram *spread = row->spread;
    out_printf(out, "   %-19s %8" PRIu64 " %7" PRIu64, name, row->count, row->errors);
    out_milliseconds(out, (uint64_t)spread->sum, 11);
    out_milliseconds(out, (uint64_t)spread->min, 10);
    out_milliseconds(out, (uint64_t)(spread->sum / MAX(spread->count, 1)), 10);
    out_milliseconds(out, (uint64_t)spread->max, 10);
    out_printf(out, " %8.2f%%\n", relative_error(spread));
}

static void print_threads(struct out *out, const struct hit_summary *summary)
{
    uint64_t all = 0;
    VEC_FOREACH (row, &summary->rows)
        all += row->count;
    out_string(out, "\n Summary of events:\n");
    size_t thread_keys = summary->query.keys.count - 1;
    const struct summary_row *end = summary->rows.items; /* of the rows of one thread */
    VEC_FOREACH (row, &summary->rows) {
        const char *packed = row->keys;
        struct value comm = {.text = "total"}, tid = {0};
        if (thread_keys) {
            comm = value_unpack(&packed);
            tid = value_unpack(&packed);
        }
        if (row == end) {
            uint64_t calls = 0;
            while (end <= &VEC_LAST(&summary->rows) &&
                   summary_compare_keys(row, end, thread_keys) == 0)
                calls += end++->count;
            out_string(out, "\n ");
            out_text(out, comm.text);
            if (thread_keys)
                out_printf(out, " (%d)", (int)tid.number);
            out_printf(out, ", %" PRIu64 " calls, %.1f%%\n\n", calls,
                       100.0 * (double)calls / (double)all);
            out_string(out, "   syscall                calls  errors      total       min       avg"
                            "       max    stddev\n"
                            "                                            (msec)    (msec)    (msec)"
                            "    (msec)       (%)\n"
                            "   ------------------- -------- ------- ---------- --------- ---------"
                            " --------- ---------\n");
        }
        print_syscall_row(out, value_unpack(&packed).text, row);
    }
}

void trace_text_summary(struct query *query, uint64_t lost, uint64_t time)
{
    struct out *out = &query->out;
    if (time)
        out_printf(out, "\n# at %.3f s\n", (double)(time - query->start_time) / NS_PER_S);
    if (query->summary.query.per_thread)
        print_threads(out, &query->summary);
    else
        print_table(out, &query->summary, query->options);
    untimed_calls_describe(&query->untimed, "# ", out);
    if (lost)
        out_printf(out, "# %" PRIu64 " events were lost, and are missing from these counts\n",
                   lost);
}

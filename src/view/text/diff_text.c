#include "view/text/diff_text.h"

#include "profile/verdict/sample_selection.h"
#include <inttypes.h>

#define NOISE_MARK "~"

enum {
    NARROWEST_KEY = 10
};

/* The whole table as text, headers first. Numbers come before the keys. */
struct grid {
    string_vec cells;
    size_t columns, numbers;
    struct arena arena;
};

static void add_header(struct grid *grid, const struct comparison *comparison, const char *name,
                       size_t side)
{
    VEC_PUSH(&grid->cells, comparison->sides->count > 2
                               ? arena_printf(&grid->arena, "%s/%zu", name, side)
                               : name);
}

static void add_headers(struct grid *grid, const struct comparison *comparison, bool periods)
{
    static const char *const measures[] = {"Delta Abs", "Delta", "Ratio", "Growth",
                                           "Weighted diff"};
    const struct profile_table *table = comparison->table;
    for (size_t i = 0; i < comparison->sides->count; i++) {
        add_header(grid, comparison, i ? measures[comparison->method.measure] : "Baseline", i);
        if (periods)
            add_header(grid, comparison, i ? "Period" : "Base period", i);
    }
    grid->numbers = grid->cells.count;
    for (size_t i = 0; i < table->query.key_count; i++)
        VEC_PUSH(&grid->cells, table->query.keys[i].header);
    grid->columns = grid->cells.count;
}

static const char *change_text(struct grid *grid, enum comparison_measure measure,
                               struct row_change change)
{
    const char *mark = change.within_noise ? NOISE_MARK : "";
    if (measure == MEASURE_RATIO && !change.defined)
        return change.is_new ? "new" : "N/A";
    if (!change.defined)
        return "";
    if (measure == MEASURE_RATIO)
        return arena_printf(&grid->arena, "%s%.6f", mark, change.value);
    if (measure == MEASURE_WEIGHTED)
        return arena_printf(&grid->arena, "%s%.0f", mark, change.value);
    return arena_printf(&grid->arena, "%s%+.2f%%", mark, change.value);
}

static void add_row(struct grid *grid, const struct comparison *comparison,
                    const struct table_row *row, bool periods)
{
    const struct profile_table *table = comparison->table;
    double share = comparison_share(comparison, row, 0);
    for (size_t i = 0; i < comparison->sides->count; i++) {
        if (i)
            VEC_PUSH(&grid->cells, change_text(grid, comparison->method.measure,
                                               comparison_change(comparison, row, i)));
        else
            VEC_PUSH(&grid->cells, share ? arena_printf(&grid->arena, "%.2f%%", share) : "");
        if (periods)
            VEC_PUSH(&grid->cells,
                     arena_printf(&grid->arena, "%.0f", comparison_cost(comparison, row, i).mean));
    }
    for (size_t i = 0; i < table->query.key_count; i++)
        VEC_PUSH(&grid->cells, table_text(table, row, i));
}

static void put_line(struct out *out, const struct grid *grid, size_t first, const int *widths,
                     const char *separator)
{
    for (size_t i = 0; i < grid->columns; i++) {
        const char *cell = grid->cells.items[first + i];
        if (separator) {
            out_string(out, i ? separator : "");
            out_separated_field(out, cell, separator);
        } else {
            int key_width = i + 1 < grid->columns ? -widths[i] : 0;
            out_string(out, i || first ? "  " : "");
            if (text_width(cell) > (size_t)widths[i])
                out_text_shortened(out, cell, (size_t)widths[i]);
            else
                out_text_padded(out, cell, i < grid->numbers ? widths[i] : key_width);
        }
    }
    out_char(out, '\n');
}

/* Takes from the widest key until the line fits. */
static void narrow_keys(const struct grid *grid, int *widths, size_t columns)
{
    size_t used = 0;
    for (size_t i = 0; i < grid->columns; i++) {
        widths[i] = MIN(widths[i], (int)columns);
        used += 2 + (size_t)widths[i];
    }
    for (; used > columns; used--) {
        int *widest = &widths[grid->numbers];
        for (size_t i = grid->numbers; i < grid->columns; i++)
            widest = widths[i] > *widest ? &widths[i] : widest;
        if (*widest <= NARROWEST_KEY)
            return;
        --*widest;
    }
}

static void put_grid(struct out *out, const struct grid *grid, const struct diff_style *style)
{
    AUTO_FREE int *widths = NEW_ARRAY(int, grid->columns);
    for (size_t i = 0; i < grid->cells.count; i++) {
        int width = (int)text_width(grid->cells.items[i]);
        widths[i % grid->columns] = MAX(widths[i % grid->columns], width);
    }
    if (style->columns)
        narrow_keys(grid, widths, style->columns);
    if (!style->bare) {
        out_string(out, "# ");
        put_line(out, grid, 0, widths, style->separator);
    }
    if (!style->bare && !style->separator) {
        for (size_t i = 0; i < grid->columns; i++) {
            out_string(out, i ? "  " : "# ");
            out_repeat(out, '.', widths[i]);
        }
        out_string(out, "\n#\n");
    }
    for (size_t first = grid->columns; first < grid->cells.count; first += grid->columns)
        put_line(out, grid, first, widths, style->separator);
}

/* Shares hide it: they stay the same when everything takes twice as long. */
static void put_total_growth(struct out *out, const struct comparison *comparison, size_t side)
{
    struct row_change change = comparison_total_growth(comparison, side);
    struct comparison_side runs = comparison->sides->items[side];
    if (!change.defined)
        return;
    out_printf(out, "#  the %s of [%zu]", runs.runs > 1 ? "mean total" : "total", runs.first);
    if (runs.runs > 1)
        out_printf(out, " to [%zu]", runs.first + runs.runs - 1);
    out_printf(out, " against the baseline: %s%+.2f%%\n", change.within_noise ? NOISE_MARK : "",
               change.value);
}

static void put_comments(struct out *out, const struct comparison *comparison,
                         const renaming_vec *renamings)
{
    const struct profile_table *table = comparison->table;
    const struct profile *profile = table->profile;
    size_t baseline_runs = comparison->sides->items[0].runs;
    out_textf(out, "# Event '%s'\n#\n", profile->events.items[table->query.events[0]].name);
    for (size_t i = 0; i < table->query.event_count; i++)
        out_textf(out, "#  [%zu] %s%s: %" PRIu64 " samples, event count %" PRIu64 "\n", i,
                  profile->inputs.items[i].recording->name, i < baseline_runs ? " (Baseline)" : "",
                  table->totals[i].samples, table->totals[i].self);
    for (size_t i = 0; i < table->query.event_count; i++) {
        AUTO(out_deinit) struct out text = {0};
        if (sample_selection_write(&text, profile, table->query.events[i], 1, false))
            out_textf(out, "#  [%zu] %s\n", i, out_peek(&text));
    }
    for (size_t side = 1; side < comparison->sides->count; side++)
        put_total_growth(out, comparison, side);
    VEC_FOREACH (renaming, renamings)
        out_textf(out, "#  %s is taken for another build of %s\n", renaming->from, renaming->to);
    if (comparison->method.measure == MEASURE_GROWTH)
        out_string(out, "#  Growth is of the cost, in percent of the baseline's total\n");
    out_printf(out, "#  " NOISE_MARK " marks a change that is within %s\n#\n",
               profile->inputs.count > comparison->sides->count
                   ? "sampling noise or the runs' spread"
                   : "sampling noise");
}

void diff_write_text(struct out *out, const struct comparison *comparison,
                     const renaming_vec *renamings, const struct diff_style *style)
{
    if (!style->bare)
        put_comments(out, comparison, renamings);
    struct grid grid = {0};
    add_headers(&grid, comparison, style->periods);
    VEC_FOREACH (row, &comparison->rows)
        add_row(&grid, comparison, *row, style->periods);
    put_grid(out, &grid, style);
    VEC_FREE(&grid.cells);
    arena_deinit(&grid.arena);
}

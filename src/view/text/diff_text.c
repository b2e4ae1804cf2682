#include "view/text/diff_text.h"

#include "profile/verdict/sample_selection.h"
#include <inttypes.h>

#define NOISE_MARK "~"

/* The whole table as text, headers first. Numbers come before the keys. */
struct grid {
    string_vec cells;
    size_t columns, numbers;
    struct arena arena;
};

static void add_header(struct grid *grid, const struct profile_table *table, const char *name,
                       size_t input)
{
    VEC_PUSH(&grid->cells, table->query.event_count > 2
                               ? arena_printf(&grid->arena, "%s/%zu", name, input)
                               : name);
}

static void add_headers(struct grid *grid, const struct comparison *comparison, bool periods)
{
    static const char *const measures[] = {"Delta Abs", "Delta", "Ratio", "Weighted diff"};
    const struct profile_table *table = comparison->table;
    for (size_t i = 0; i < table->query.event_count; i++) {
        add_header(grid, table, i ? measures[comparison->method.measure] : "Baseline", i);
        if (periods)
            add_header(grid, table, i ? "Period" : "Base period", i);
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
    if (!change.defined)
        return measure == MEASURE_RATIO ? "N/A" : "";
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
    double share = percent_of(row->costs[0].self, table->totals[0].self);
    for (size_t i = 0; i < table->query.event_count; i++) {
        if (i)
            VEC_PUSH(&grid->cells, change_text(grid, comparison->method.measure,
                                               comparison_change(comparison, row, i)));
        else
            VEC_PUSH(&grid->cells,
                     row->costs[0].samples ? arena_printf(&grid->arena, "%.2f%%", share) : "");
        if (periods)
            VEC_PUSH(&grid->cells, arena_printf(&grid->arena, "%" PRIu64, row->costs[i].self));
    }
    for (size_t i = 0; i < table->query.key_count; i++)
        VEC_PUSH(&grid->cells, row->cells[i]);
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
            out_text_padded(out, cell, i < grid->numbers ? widths[i] : key_width);
        }
    }
    out_char(out, '\n');
}

static void put_grid(struct out *out, const struct grid *grid, const struct diff_style *style)
{
    AUTO_FREE int *widths = NEW_ARRAY(int, grid->columns);
    for (size_t i = 0; i < grid->cells.count; i++) {
        int width = (int)text_width(grid->cells.items[i]);
        widths[i % grid->columns] = MAX(widths[i % grid->columns], width);
    }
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

static void put_comments(struct out *out, const struct profile_table *table,
                         const renaming_vec *renamings)
{
    const struct profile *profile = table->profile;
    out_textf(out, "# Event '%s'\n#\n", profile->events.items[table->query.events[0]].name);
    for (size_t i = 0; i < table->query.event_count; i++)
        out_textf(out, "#  [%zu] %s%s: %" PRIu64 " samples, event count %" PRIu64 "\n", i,
                  profile->inputs.items[i].recording->name, i ? "" : " (Baseline)",
                  table->totals[i].samples, table->totals[i].self);
    for (size_t i = 0; i < table->query.event_count; i++) {
        AUTO(out_deinit) struct out text = {0};
        if (sample_selection_write(&text, profile, table->query.events[i], 1, false))
            out_textf(out, "#  [%zu] %s\n", i, out_peek(&text));
    }
    VEC_FOREACH (renaming, renamings)
        out_textf(out, "#  %s is taken for another build of %s\n", renaming->from, renaming->to);
    out_string(out, "#  " NOISE_MARK " marks a change that is within sampling noise\n#\n");
}

void diff_write_text(struct out *out, const struct comparison *comparison,
                     const renaming_vec *renamings, const struct diff_style *style)
{
    if (!style->bare)
        put_comments(out, comparison->table, renamings);
    struct grid grid = {0};
    add_headers(&grid, comparison, style->periods);
    VEC_FOREACH (row, &comparison->rows)
        add_row(&grid, comparison, *row, style->periods);
    put_grid(out, &grid, style);
    VEC_FREE(&grid.cells);
    arena_deinit(&grid.arena);
}

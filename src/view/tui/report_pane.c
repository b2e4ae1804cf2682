#include "view/tui/report_pane.h"

#include "profile/verdict/sample_selection.h"
#include <inttypes.h>

enum {
    TREE_INDENT = 3,
    NARROWEST_KEY = 12
};

void report_pane_deinit(struct report_pane *pane)
{
    outline_deinit(&pane->outline);
    report_section_deinit(&pane->section);
    free(pane->search);
    out_deinit(&pane->selection);
    interner_deinit(&pane->zoom_names);
}

static bool matches_search(const struct report_pane *pane, const struct table_row *row)
{
    if (!pane->search || !*pane->search)
        return true;
    bool has_code = false;
    VEC_FOREACH (key, &pane->report.keys)
        has_code |= sort_key_has(key, SORT_SYMBOLS | SORT_LINES);
    for (size_t key = 0; key < pane->report.keys.count; key++) {
        if (has_code == sort_key_has(&pane->report.keys.items[key], SORT_SYMBOLS | SORT_LINES) &&
            strcasestr(table_text(pane->section.table, row, key), pane->search))
            return true;
    }
    return false;
}

void report_pane_show_rows(struct report_pane *pane)
{
    AUTO_VEC VEC(const struct table_row *) rows = {0};
    VEC_FOREACH (row, &pane->section.rows) {
        if (matches_search(pane, *row))
            VEC_PUSH(&rows, *row);
    }
    outline_detach(&pane->outline);
    pane->outline.has_trees = pane->section.has_call_graphs;
    pane->outline.style = &pane->report.settings.call_graph;
    outline_attach(&pane->outline, pane->section.table, rows.items, rows.count);
}

void report_pane_build(struct report_pane *pane)
{
    struct report_zoom *zoom = &pane->zoom;
    outline_detach(&pane->outline);
    report_section_deinit(&pane->section);
    pane->filter = pane->report.filter ? *pane->report.filter : (struct sample_filter){0};
    if (zoom->tid)
        pane->filter.tids = (int_vec){.items = &zoom->tid, .count = 1};
    else if (zoom->comm)
        pane->filter.comms = (string_vec){.items = &zoom->comm, .count = 1};
    if (zoom->dso)
        pane->filter.dsos = (string_vec){.items = &zoom->dso, .count = 1};
    report_section_init(&pane->section, &pane->report, pane->profile, pane->span,
                        pane->report.keys.count, &pane->filter);
    struct event_span span = pane->span;
    bool callers = !pane->report.settings.no_children;
    pane->selected_samples =
        sample_selection_count(pane->profile, &pane->filter, span.first, span.count, callers);
    pane->selection.length = 0;
    sample_selection_write(&pane->selection, pane->profile, span.first, span.count, callers);
    report_pane_show_rows(pane);
}

int report_pane_height(const struct report_pane *pane, const struct screen *screen)
{
    struct screen_layout layout = layout_of(screen);
    return layout.height + (layout.framed && pane->no_headers);
}

const struct table_row *report_pane_row(const struct report_pane *pane)
{
    const struct outline *outline = &pane->outline;
    return outline->rows.count ? outline->rows.items[outline->cursor.row].row : NULL;
}

const struct code_function *report_pane_function(struct report_pane *pane)
{
    const struct table_row *row = report_pane_row(pane);
    if (!row)
        return NULL;
    const struct call_node *node = outline_line(&pane->outline, pane->outline.cursor)->node;
    return node ? node->frame->frame.function : row->subject.function;
}

static void write_title(struct out *out, const struct report_pane *pane)
{
    out_printf(out, "%" PRIu64 " samples of ", pane->selected_samples);
    report_span_name(out, pane->profile, pane->span);
    if (pane->selection.length)
        out_printf(out, " (%.*s)", (int)pane->selection.length, pane->selection.data);
    struct profile_totals totals = profile_totals(pane->profile);
    if (totals.lost)
        out_printf(out, ", %" PRIu64 " lost", totals.lost);
    if (totals.loss_counts.counts[LOSS_TRACKING])
        out_string(out, ", mappings lost");
    if (pane->zoom.comm)
        out_printf(out, ", thread %s", pane->zoom.comm);
    if (pane->zoom.tid)
        out_printf(out, " (%d)", pane->zoom.tid);
    if (pane->zoom.dso)
        out_printf(out, ", in %s", pane->zoom.dso);
    if (pane->search && *pane->search)
        out_printf(out, ", matching '%s'", pane->search);
    if (pane->report.settings.relative)
        out_string(out, ", relative shares");
}

/* Keeps one long name in an early column from pushing the last column out of sight. */
static struct report_column fitted(const struct report_pane *pane,
                                   const struct report_column *column, const struct screen *screen)
{
    struct report_column narrower = *column;
    size_t most = (size_t)MAX(screen_columns(screen) / 5, NARROWEST_KEY);
    if (column->kind == COLUMN_KEY && column != &VEC_LAST(&pane->section.columns) &&
        !pane->report.settings.widths && !pane->verbose &&
        !sort_key_has(&pane->report.keys.items[column->key], SORT_SYMBOLS | SORT_LINES))
        narrower.width = MIN(column->width, most);
    return narrower;
}

/* With `row` NULL, the headers. */
static void draw_cells(const struct report_pane *pane, struct screen_pen *pen,
                       const struct table_row *row)
{
    const struct report_section *section = &pane->section;
    AUTO(out_deinit) struct out text = {0};
    VEC_FOREACH (each, &section->columns) {
        struct report_column column = fitted(pane, each, pen->screen);
        if (row)
            report_cell_write(&text, section, &column, row, true);
        else if (column.on_the_right)
            out_text_padded(&text, column.header, (int)column.width);
        else
            out_text_fitted(&text, column.header, column.width);
        out_string(&text, "  ");
    }
    if (row)
        pen_heated(pen, out_peek(&text));
    else
        pen_text(pen, STYLE_BOLD, out_peek(&text), 0);
}

static void draw_frame(const struct report_pane *pane, struct screen_pen *pen,
                       const struct outline_line *line)
{
    const struct call_node *node = line->node;
    enum call_graph_value value = pane->outline.style->value;
    double percent = outline_percent(&pane->outline, node->weight, line->parent_weight);
    if (!line->continuation && value == GRAPH_PERCENT)
        pen_printf(pen, (enum screen_style)heat_of(percent), "%.2f%% ", percent);
    else if (!line->continuation)
        pen_printf(pen, STYLE_PLAIN, "%" PRIu64 " ",
                   value == GRAPH_COUNT ? node->samples : node->weight);
    AUTO(out_deinit) struct out text = {0};
    call_node_write(&text, pane->profile, node);
    pen_text(pen, STYLE_PLAIN, out_peek(&text), 0);
    if (pane->verbose)
        pen_printf(pen, STYLE_DIM, "  %s", function_binary_name(node->frame->frame.function));
}

static void draw_lines(struct report_pane *pane, struct screen *screen, int first, int height)
{
    struct outline *outline = &pane->outline;
    if (!outline->rows.count) {
        struct screen_pen pen = pen_at(screen, first, 0, false);
        pen_text(&pen, STYLE_DIM, "  Nothing to show.", 0);
        return;
    }
    outline_move(outline, 0, height);
    /* A deep cursor pulls the tree to the left, to stay in sight. */
    int deepest = MAX(screen_columns(screen) / 2 / TREE_INDENT, 1);
    int hidden_levels = MAX(outline_line(outline, outline->cursor)->depth - deepest, 0);
    struct outline_place place = outline->top;
    for (int i = 0; i < height; i++) {
        const struct outline_line *line = outline_line(outline, place);
        bool selected = place.row == outline->cursor.row && place.line == outline->cursor.line;
        struct screen_pen pen = pen_at(screen, first + i, pane->scroll, selected);
        pen_text(&pen, STYLE_PLAIN, "", MAX(line->depth - hidden_levels, 0) * TREE_INDENT);
        pen_printf(&pen, STYLE_ACCENT, "%c ", line->mark);
        if (line->node)
            draw_frame(pane, &pen, line);
        else
            draw_cells(pane, &pen, outline->rows.items[place.row].row);
        pen_finish(&pen, STYLE_PLAIN);
        if (i + 1 < height && !outline_next(outline, &place))
            break;
    }
}

void report_pane_draw(struct report_pane *pane, struct screen *screen, const char *state,
                      const char *status)
{
    struct screen_layout layout = layout_of(screen);
    int height = report_pane_height(pane, screen);
    screen_clear(screen);
    draw_lines(pane, screen, layout.first + layout.height - height, height);
    if (!layout.framed)
        return;
    AUTO(out_deinit) struct out title = {0};
    write_title(&title, pane);
    out_string(&title, state);
    screen_bar(screen, 0, out_peek(&title));
    screen_bar(screen, screen_rows(screen) - 1, status);
    struct screen_pen pen = pen_at(screen, 1, pane->scroll - 2, false);
    if (!pane->no_headers)
        draw_cells(pane, &pen, NULL);
}

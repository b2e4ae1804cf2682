#include "view/tui/annotate_pane.h"

#include <inttypes.h>

static uint32_t index_of(const struct annotate_pane *pane,
                         const struct annotated_instruction *instruction)
{
    return (uint32_t)(instruction - pane->annotation.instructions.items);
}

static double percent_at(const struct annotate_pane *pane, uint32_t index)
{
    return annotate_highest_percent(&pane->columns, &pane->symbol,
                                    pane->annotation.instructions.items[index].costs);
}

static int compare_heat(const void *left, const void *right, void *pane)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = COMPARE(percent_at(pane, b), percent_at(pane, a));
    return order ? order : COMPARE(a, b);
}

struct error *annotate_pane_init(struct annotate_pane *pane, struct source_files *sources)
{
    TRY(annotation_init(&pane->annotation, &pane->symbol, pane->columns.profile->events.count,
                        sources, pane->columns.style->syntax));
    VEC_EXTEND(&pane->row_of, pane->annotation.instructions.count);
    VEC_EXTEND(&pane->jumps_to_it, pane->annotation.instructions.count);
    VEC_FOREACH (instruction, &pane->annotation.instructions) {
        if (instruction->jumps_to != NO_INSTRUCTION)
            pane->jumps_to_it.items[instruction->jumps_to]++;
        if (percent_at(pane, index_of(pane, instruction)) > 0)
            VEC_PUSH(&pane->hottest, index_of(pane, instruction));
    }
    if (pane->hottest.count)
        qsort_r(pane->hottest.items, pane->hottest.count, sizeof(uint32_t), compare_heat, pane);
    annotate_pane_lay_out(pane);
    return NULL;
}

void annotate_pane_deinit(struct annotate_pane *pane)
{
    annotation_deinit(&pane->annotation);
    VEC_FREE(&pane->rows);
    VEC_FREE(&pane->row_of);
    VEC_FREE(&pane->jumps_to_it);
    VEC_FREE(&pane->hottest);
}

const struct annotated_instruction *annotate_pane_instruction(const struct annotate_pane *pane)
{
    return pane->rows.items[pane->window.cursor].instruction;
}

void annotate_pane_lay_out(struct annotate_pane *pane)
{
    uint32_t current = pane->rows.count ? index_of(pane, annotate_pane_instruction(pane)) : 0;
    size_t above = pane->window.cursor - pane->window.top;
    VEC_FREE(&pane->rows);
    listing_init(&pane->rows, &pane->annotation, !pane->columns.style->no_source);
    for (uint32_t row = 0; row < pane->rows.count; row++)
        pane->row_of.items[index_of(pane, pane->rows.items[row].instruction)] = row;
    size_t cursor = pane->row_of.items[current];
    pane->window = (struct list_window){cursor, current ? cursor - MIN(cursor, above) : 0};
}

void annotate_pane_go(struct annotate_pane *pane, size_t row, const struct screen *screen)
{
    size_t height = (size_t)layout_of(screen).height;
    if (row < pane->window.top || row >= pane->window.top + height)
        pane->window.top = row - MIN(row, height / 2);
    pane->window.cursor = row;
}

bool annotate_pane_go_hot(struct annotate_pane *pane, ptrdiff_t rank, const struct screen *screen)
{
    ptrdiff_t count = (ptrdiff_t)pane->hottest.count;
    if (count) {
        pane->hot_rank = (size_t)((rank + count) % count);
        annotate_pane_go(pane, pane->row_of.items[pane->hottest.items[pane->hot_rank]], screen);
    }
    return count;
}

bool annotate_pane_find(struct annotate_pane *pane, const char *text, int direction,
                        const struct screen *screen)
{
    AUTO(out_deinit) struct out line = {0};
    size_t count = pane->rows.count, row = pane->window.cursor;
    for (size_t tried = 0; tried < count; tried++) {
        row = (row + (direction > 0 ? 1 : count - 1)) % count;
        line.length = 0;
        annotate_write_row(&line, pane->columns.style, &pane->annotation, &pane->rows.items[row]);
        if (strcasestr(out_peek(&line), text)) {
            annotate_pane_go(pane, row, screen);
            return true;
        }
    }
    return false;
}

/* The part in one row of the arrow from the jump under the cursor. */
static const char *arrow_part(const struct annotate_pane *pane, size_t row)
{
    size_t from = pane->window.cursor;
    uint32_t target = annotate_pane_instruction(pane)->jumps_to;
    if (target == NO_INSTRUCTION || pane->rows.items[from].line)
        return "   ";
    size_t to = pane->row_of.items[target];
    if (row == to)
        return to < from ? "┌─→" : "└─→";
    if (row == from)
        return to < from ? "└──" : "┌──";
    return row > MIN(from, to) && row < MAX(from, to) ? "│  " : "   ";
}

static void draw_row(const struct annotate_pane *pane, struct screen_pen pen,
                     struct annotate_pane_options looks, size_t index)
{
    const struct listing_row *row = &pane->rows.items[index];
    uint32_t instruction = index_of(pane, row->instruction);
    double percent = row->line ? 0 : percent_at(pane, instruction);
    AUTO(out_deinit) struct out text = {0};
    if (percent > 0)
        annotate_columns_write(&text, &pane->columns, &pane->symbol, row->instruction->costs);
    else
        out_repeat(&text, ' ', (ptrdiff_t)annotate_columns_width(&pane->columns));
    pen_heated(&pen, out_peek(&text));
    pen_text(&pen, STYLE_DIM, " │", 0);
    pen_text(&pen, STYLE_ACCENT, looks.no_arrows ? "" : arrow_part(pane, index), 0);
    uint32_t jumps = row->line ? 0 : pane->jumps_to_it.items[instruction];
    if (looks.jump_counts)
        pen_printf(&pen, STYLE_DIM, "%3.0u ", jumps);
    if (looks.addresses && !row->line)
        pen_printf(&pen, STYLE_DIM, "%" PRIx64, row->instruction->decoded.address);

    /* Only the code scrolls sideways. */
    pen.left = pen.column;
    pen.column -= pane->scroll;
    text.length = 0;
    annotate_write_row(&text, pane->columns.style, &pane->annotation, row);
    pen_text(&pen, row->line ? STYLE_ACCENT : (enum screen_style)heat_of(percent), out_peek(&text),
             0);
    pen_finish(&pen, STYLE_PLAIN);
}

static void draw_headings(const struct annotate_pane *pane, struct screen *screen)
{
    const struct annotate_columns *columns = &pane->columns;
    const struct code_function *function = pane->symbol.function;
    AUTO(out_deinit) struct out text = {0};
    out_printf(&text, "%s  %s", function_name(function), binary_path(function->binary));
    screen_bar(screen, 0, out_peek(&text));

    text.length = 0;
    annotate_columns_write_titles(&text, columns);
    out_string(&text, " │ ");
    VEC_FOREACH (event, &columns->events)
        out_printf(&text, "%s (%" PRIu64 " samples), ", columns->profile->events.items[*event].name,
                   pane->symbol.costs[*event].samples);
    out_printf(&text, "percent: %s", percent_type_name(columns->style->percent_type));
    struct screen_pen pen = pen_at(screen, 1, 0, false);
    pen_text(&pen, STYLE_BOLD, out_peek(&text), 0);
}

static void write_hints(struct out *out, const struct annotate_pane *pane)
{
    const char *const remarks[] = {[SOURCE_PRESENT] = "",
                                   [SOURCE_MISSING] = " (missing)",
                                   [SOURCE_NEWER] = pane->annotation.is_source
                                                        ? " (newer than the recording)"
                                                        : " (newer than the binary)"};
    const struct annotated_instruction *instruction = annotate_pane_instruction(pane);
    out_printf(out, "h help  Tab next hottest  %sq back",
               pane->annotation.is_source ? "" : "Enter follow  s source  ");
    if (instruction->file)
        out_printf(out, "  │ %s:%u%s",
                   path_shown(instruction->file->path, pane->columns.style->full_paths),
                   instruction->line,
                   remarks[source_file_state(instruction->file, pane->annotation.built)]);
}

void annotate_pane_draw(struct annotate_pane *pane, struct screen *screen,
                        struct annotate_pane_options looks, const char *message)
{
    struct screen_layout layout = layout_of(screen);
    list_window_move(&pane->window, 0, pane->rows.count, layout.height);
    screen_clear(screen);
    if (layout.framed) {
        draw_headings(pane, screen);
        AUTO(out_deinit) struct out hints = {0};
        write_hints(&hints, pane);
        screen_bar(screen, screen_rows(screen) - 1, message ? message : out_peek(&hints));
    }
    size_t index = pane->window.top;
    for (int i = 0; i < layout.height && index < pane->rows.count; i++, index++)
        draw_row(pane, pen_at(screen, layout.first + i, 0, index == pane->window.cursor), looks,
                 index);
}

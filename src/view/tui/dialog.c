#include "view/tui/dialog.h"

#include "base/text.h"

#include <limits.h>
#include <wchar.h>
#include <wctype.h>

enum {
    SCROLL_STEP = 8,
    FURTHEST_SCROLL = 4096,
    KEY_CLEAR_LINE = 'U' & 0x1f
};

struct screen_layout layout_of(const struct screen *screen)
{
    int rows = screen_rows(screen);
    return rows > 3 ? (struct screen_layout){.framed = true, .first = 2, .height = rows - 3}
                    : (struct screen_layout){.framed = false, .first = 0, .height = MAX(rows, 1)};
}

void message_replace(char **message, struct error *error)
{
    free(*message);
    *message = error ? xstrndup(error->message, strcspn(error->message, "\n")) : NULL;
    error_free(error);
}

ptrdiff_t key_movement(int key, int height)
{
    switch (key) {
    case KEY_ARROW_UP:
        return -1;
    case KEY_ARROW_DOWN:
        return 1;
    case KEY_PAGE_UP:
        return -MAX(height, 1);
    case KEY_PAGE_DOWN:
    case ' ':
        return MAX(height, 1);
    case KEY_TO_FIRST:
        return -INT_MAX;
    case KEY_TO_LAST:
        return INT_MAX;
    default:
        return 0;
    }
}

bool key_scrolls(int key, int *scroll)
{
    if (key == KEY_ARROW_LEFT)
        *scroll = MAX(*scroll - SCROLL_STEP, 0);
    if (key == KEY_ARROW_RIGHT)
        *scroll = MIN(*scroll + SCROLL_STEP, FURTHEST_SCROLL);
    return key == KEY_ARROW_LEFT || key == KEY_ARROW_RIGHT;
}

bool key_leaves(int key)
{
    return key == 'q' || key == 'Q' || key == KEY_ESCAPE || key == KEY_LEAVE;
}

void list_window_move(struct list_window *window, ptrdiff_t by, size_t count, int height)
{
    ptrdiff_t last = (ptrdiff_t)count - 1, span = MAX(height, 1) - 1;
    ptrdiff_t cursor = MAX(MIN((ptrdiff_t)window->cursor + by, last), 0);
    ptrdiff_t top = MIN(MIN((ptrdiff_t)window->top, cursor), last - span);
    *window = (struct list_window){(size_t)cursor, (size_t)MAX(MAX(top, cursor - span), 0)};
}

static void draw_rule(struct screen_pen pen, const char *first, const char *last)
{
    pen_text(&pen, STYLE_ACCENT, first, 0);
    while (pen.column < pen.right - 1)
        pen_text(&pen, STYLE_ACCENT, "─", 0);
    pen_text(&pen, STYLE_ACCENT, last, 0);
}

static void draw_box(struct screen *screen, const string_vec *lines, struct list_window window,
                     int height, int scroll, bool has_cursor)
{
    size_t widest = 0;
    VEC_FOREACH (line, lines)
        widest = MAX(widest, text_width(*line));
    int width = (int)MIN(widest + 4, (size_t)screen_columns(screen));
    int left = (screen_columns(screen) - width) / 2, top = (screen_rows(screen) - height) / 2;
    const struct screen_pen edge = {
        .screen = screen, .row = top - 1, .column = left, .left = left, .right = left + width};
    draw_rule(edge, "┌", window.top ? "↑" : "┐");
    struct screen_pen pen = edge;
    for (int i = 0; i < height; i++) {
        size_t index = window.top + (size_t)i;
        struct screen_pen inner = {.screen = screen,
                                   .row = top + i,
                                   .column = left + 1 - scroll,
                                   .left = left + 1,
                                   .right = left + width - 1,
                                   .selected = has_cursor && index == window.cursor};
        pen_printf(&inner, STYLE_PLAIN, " %s", lines->items[index]);
        pen_finish(&inner, STYLE_PLAIN);
        pen.row = inner.row;
        pen.column = left;
        pen_text(&pen, STYLE_ACCENT, "│", 0);
        pen.column = left + width - 1;
        pen_text(&pen, STYLE_ACCENT, "│", 0);
    }
    pen = edge;
    pen.row = top + height;
    draw_rule(pen, "└", window.top + (size_t)height < lines->count ? "↓" : "┘");
}

static int run_box(const struct dialog_backdrop *backdrop, const string_vec *lines, bool has_cursor)
{
    struct list_window window = {0};
    ptrdiff_t movement = 0;
    for (int scroll = 0; lines->count;) {
        int height = (int)MIN(lines->count, (size_t)MAX(screen_rows(backdrop->screen) - 2, 1));
        if (has_cursor)
            list_window_move(&window, movement, lines->count, height);
        else
            list_window_move(&window, movement, lines->count + 1 - (size_t)height, 1);
        backdrop->draw(backdrop->context);
        draw_box(backdrop->screen, lines, window, height, scroll, has_cursor);
        int key = screen_read_key(backdrop->screen, -1);
        movement = key_movement(key, height);
        if (key == KEY_RETURN)
            return (int)window.cursor;
        if (movement || key == KEY_REDRAW || key_scrolls(key, &scroll))
            continue;
        if (!has_cursor || key_leaves(key))
            break;
    }
    return -1;
}

int dialog_menu(const struct dialog_backdrop *backdrop, const string_vec *items)
{
    return run_box(backdrop, items, true);
}

void dialog_text(const struct dialog_backdrop *backdrop, const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    AUTO_VEC string_vec lines = {0};
    for (char *rest = copy; rest && *rest;)
        VEC_PUSH(&lines, strsep(&rest, "\n"));
    run_box(backdrop, &lines, false);
}

static void edit_answer(struct out *answer, int key)
{
    if (key == KEY_CLEAR_LINE) {
        answer->length = 0;
    } else if (key == KEY_ERASE) {
        while (answer->length && (answer->data[--answer->length] & 0xc0) == 0x80)
            continue;
    } else if (key > 0 && key < KEY_ARROW_UP && iswprint((wint_t)key)) {
        out_printf(answer, "%lc", (wint_t)key);
    }
}

char *dialog_ask(const struct dialog_backdrop *backdrop, const char *question)
{
    struct screen *screen = backdrop->screen;
    AUTO(out_deinit) struct out answer = {0};
    for (;;) {
        backdrop->draw(backdrop->context);
        int width = (int)(text_width(question) + text_width(out_peek(&answer))) + 2;
        struct screen_pen pen =
            pen_at(screen, screen_rows(screen) - 1, MAX(width - screen_columns(screen), 0), false);
        pen_text(&pen, STYLE_BOLD, question, 0);
        pen_printf(&pen, STYLE_PLAIN, " %s", out_peek(&answer));
        pen_text(&pen, STYLE_BAR, " ", 0);
        pen_finish(&pen, STYLE_PLAIN);
        int key = screen_read_key(screen, -1);
        if (key == KEY_ESCAPE || key == KEY_LEAVE)
            return NULL;
        if (key == KEY_RETURN)
            return xstrdup(text_trim(answer.data));
        edit_answer(&answer, key);
    }
}

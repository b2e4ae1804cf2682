/* The terminal as a grid of text, on ncurses. There is one screen at most. While it is open,
 * standard error is held back, and the terminal is restored however the program ends. */
#pragma once

#include "base/out.h"
#include "base/terminal.h"

/* A key is a character or one of these. */
enum screen_key {
    KEY_NONE_YET = -1,
    KEY_TAB = '\t',
    KEY_RETURN = '\n',
    KEY_ESCAPE = 27,
    KEY_ERASE = 127,
    KEY_ARROW_UP = 0x110000, /* past Unicode */
    KEY_ARROW_DOWN,
    KEY_ARROW_LEFT,
    KEY_ARROW_RIGHT,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    KEY_TO_FIRST,
    KEY_TO_LAST,
    KEY_BACK_TAB,
    KEY_FUNCTION_1,
    KEY_REDRAW, /* the size changed, or a key without a meaning */
    KEY_LEAVE,  /* the terminal is gone, or the screen was dismissed */
};

enum screen_style {
    STYLE_PLAIN = HEAT_NONE,
    STYLE_WARM = HEAT_WARM,
    STYLE_HOT = HEAT_HOT,
    STYLE_DIM,
    STYLE_ACCENT,
    STYLE_BOLD,
    STYLE_BAR,
};

struct screen;

/* Sets `chosen` if standard output is a terminal that we can drive, with a keyboard, and no
 * option asks for `text`. Fails if the user `insists` on a screen and cannot have one. */
MUST_USE struct error *screen_choose(bool insists, bool text, bool *chosen);

MUST_USE struct error *screen_open(struct screen **screen);
void screen_close(struct screen *screen);
DEFINE_AUTO(struct screen, screen_close)

/* From now on every key is KEY_LEAVE. Any thread may call it. */
void screen_dismiss(struct screen *screen);
bool screen_was_dismissed(const struct screen *screen);

int screen_rows(const struct screen *screen);
int screen_columns(const struct screen *screen);

void screen_clear(struct screen *screen);
/* Makes the next showing write everything, as Ctrl+L does. */
void screen_repaint(struct screen *screen);
/* Shows what was drawn, then waits for a key; for ever if `timeout_ms` is negative. */
int screen_read_key(struct screen *screen, int timeout_ms);

/* Draws from left to right. What falls outside the columns from `left` to `right` is cut. */
struct screen_pen {
    struct screen *screen;
    int row, column;
    int left, right;
    bool selected;
};

/* For a whole row, of which the first `scroll` columns are out of sight. */
struct screen_pen pen_at(struct screen *screen, int row, int scroll, bool selected);
/* The text may be untrusted. It is padded to `width` as by out_text_padded(). */
void pen_text(struct screen_pen *pen, enum screen_style style, const char *text, int width);
PRINTF_LIKE(3)
void pen_printf(struct screen_pen *pen, enum screen_style style, const char *format, ...);
/* Text that is escaped already, and coloured by heat_start() and heat_end(). */
void pen_heated(struct screen_pen *pen, const char *text);
/* Spaces up to the right edge. */
void pen_finish(struct screen_pen *pen, enum screen_style style);
/* A whole row in STYLE_BAR. */
void screen_bar(struct screen *screen, int row, const char *text);

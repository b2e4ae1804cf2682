/* What the terminal UI's views share: moving in a list, menus, questions and pages of text. */
#pragma once

#include "base/vec.h"
#include "view/tui/screen.h"

enum {
    LIVE_POLL_MS = 100 /* how often a live view looks for a newer profile */
};

/* A view's lines lie under a title and headings and above a status line, if there is room. */
struct screen_layout {
    bool framed;
    int first, height;
};

struct screen_layout layout_of(const struct screen *screen);
/* Sets a status line's text to the first line of the error, which it frees, or to NULL. */
void message_replace(char **message, struct error *error);

/* How many lines a key moves the cursor in a window of `height`; 0 if it is not such a key. */
ptrdiff_t key_movement(int key, int height);
/* Applies a key that scrolls sideways, or returns false. */
bool key_scrolls(int key, int *scroll);
bool key_leaves(int key);

struct list_window {
    size_t cursor, top;
};

/* Moves the cursor within `count` lines, and the window no more than it takes to show it. */
void list_window_move(struct list_window *window, ptrdiff_t by, size_t count, int height);

/* What lies under a dialog, to be drawn again when the size changes. */
struct dialog_backdrop {
    struct screen *screen;
    void (*draw)(void *context);
    void *context;
};

/* The index of the chosen item, or -1. */
int dialog_menu(const struct dialog_backdrop *backdrop, const string_vec *items);
/* Lines of text, which scroll if they do not fit. */
void dialog_text(const struct dialog_backdrop *backdrop, const char *text);
/* The trimmed answer, for the caller to free; NULL if the question was dismissed. */
MUST_USE char *dialog_ask(const struct dialog_backdrop *backdrop, const char *question);

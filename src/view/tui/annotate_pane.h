/* One function in the terminal UI: its rows, the cursor among them, and their drawing. */
#pragma once

#include "view/annotate/text.h"
#include "view/tui/dialog.h"

struct annotate_pane {
    struct annotate_columns columns; /* its vectors are borrowed */
    struct hot_symbol symbol;
    struct annotation annotation;
    listing rows;
    u32_vec row_of;      /* by instruction */
    u32_vec jumps_to_it; /* by instruction: how many */
    u32_vec hottest;     /* the instructions with a cost, costliest first */
    size_t hot_rank;
    struct list_window window;
    int scroll;
};

struct annotate_pane_options {
    bool no_arrows, jump_counts, addresses;
};

/* Set `columns` and `symbol` first. Call annotate_pane_deinit() in either case. */
MUST_USE struct error *annotate_pane_init(struct annotate_pane *pane, struct source_files *sources);
void annotate_pane_deinit(struct annotate_pane *pane);
/* After the style has changed. The cursor stays with its instruction. */
void annotate_pane_lay_out(struct annotate_pane *pane);

const struct annotated_instruction *annotate_pane_instruction(const struct annotate_pane *pane);
/* Moves to a row, and brings it to the middle of the window if it is out of sight. */
void annotate_pane_go(struct annotate_pane *pane, size_t row, const struct screen *screen);
/* To the instruction of this rank by cost, which wraps around. False if none has a cost. */
bool annotate_pane_go_hot(struct annotate_pane *pane, ptrdiff_t rank, const struct screen *screen);
/* To the next row that has the text in either case, in `direction` 1 or -1. */
bool annotate_pane_find(struct annotate_pane *pane, const char *text, int direction,
                        const struct screen *screen);

/* `message` takes the place of the hints, unless it is NULL. */
void annotate_pane_draw(struct annotate_pane *pane, struct screen *screen,
                        struct annotate_pane_options looks, const char *message);

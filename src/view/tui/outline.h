/* A table's rows and the open parts of their call trees, as lines to move among. A row's tree is
 * made when it comes into view, so opening all of them costs no more than one screen. What is
 * open is remembered by name, and so lasts from one table to the next. */
#pragma once

#include "view/text/call_graph_text.h"

struct outline_line {
    const struct call_node *node; /* NULL for the row itself */
    uint64_t path;                /* identifies the line; a continuation has that of its branch */
    uint64_t parent_weight;
    int depth;
    char mark;         /* '+' closed, '-' open, ' ' nothing to open */
    bool continuation; /* every chain of the line before goes on through this one */
};

struct outline_row {
    const struct table_row *row;
    struct call_tree *tree;
    VEC(struct outline_line) lines; /* empty until needed */
};

struct outline_place {
    size_t row, line;
};

struct outline {
    bool has_trees;
    const struct call_graph_style *style;

    struct profile_table *table;
    VEC(struct outline_row) rows;
    struct outline_place cursor, top;
    uint64_t cursor_row, cursor_path; /* of the last table; 0 to stay at the top */
    size_t rows_above_cursor;
    struct map folds;
    uint64_t fold_of_all, fold_count;
};

void outline_deinit(struct outline *outline);

/* Lets go of the table, before it is destroyed. */
void outline_detach(struct outline *outline);
/* Shows some of the table's rows. The cursor finds its row again, if that is among them. */
void outline_attach(struct outline *outline, struct profile_table *table,
                    const struct table_row *const *rows, size_t count);

/* A branch's share: of its parent in a fractal graph, else of everything. */
double outline_percent(const struct outline *outline, uint64_t weight, uint64_t parent_weight);

/* The place must exist. The line lasts until something is folded. */
const struct outline_line *outline_line(struct outline *outline, struct outline_place place);
/* False at the end. */
bool outline_next(struct outline *outline, struct outline_place *place);
/* Moves the cursor, and keeps it in a window of `height` lines. */
void outline_move(struct outline *outline, ptrdiff_t by, int height);

/* Opens or closes the cursor's line; with `deep`, all under it too. False if there is nothing. */
bool outline_toggle(struct outline *outline, bool deep);
void outline_close_row(struct outline *outline);
void outline_fold_all(struct outline *outline, bool open);

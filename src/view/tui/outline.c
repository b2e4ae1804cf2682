#include "view/tui/outline.h"

#include <limits.h>

/* A fold is these bits under a serial number. The later of a line's own fold and a deep one above
 * it decides. */
enum {
    FOLD_OPEN = 1,
    FOLD_DEEP = 2,
    FOLD_SERIAL = 4
};

static uint64_t new_fold(struct outline *outline, bool open, bool deep)
{
    return ++outline->fold_count * FOLD_SERIAL | (open ? FOLD_OPEN : 0) | (deep ? FOLD_DEEP : 0);
}

static uint64_t row_identity(const struct profile_table *table, const struct table_row *row)
{
    uint64_t identity = 0;
    for (size_t key = 0; key < table->query.key_count; key++)
        identity = hash_u64(identity) +
                   hash_bytes(table_text(table, row, key), strlen(table_text(table, row, key)));
    return identity | 1;
}

double outline_percent(const struct outline *outline, uint64_t weight, uint64_t parent_weight)
{
    return percent_of(weight, outline->style->form == GRAPH_FRACTAL ? parent_weight
                                                                    : outline->table->totals->self);
}

static size_t shown_children(struct outline *outline, struct outline_row *row,
                             struct call_node *node)
{
    call_tree_open(row->tree, node);
    size_t count = 0;
    while (count < node->child_count && outline_percent(outline, node->children[count].weight,
                                                        node->weight) >= outline->style->threshold)
        count++;
    return count;
}

/* Adds a line and, if it is open, what is under `node`. */
static void add_branch(struct outline *outline, struct outline_row *row, struct outline_line line,
                       struct call_node *node, uint64_t inherited)
{
    uint64_t fold = MAX(map_get(&outline->folds, line.path), inherited);
    if ((line.node && !shown_children(outline, row, node)) || !outline->has_trees)
        line.mark = ' ';
    else
        line.mark = fold & FOLD_OPEN ? '-' : '+';
    VEC_PUSH(&row->lines, line);
    if (line.mark != '-')
        return;
    if (!node) {
        if (!row->tree)
            row->tree = call_tree_create(outline->table, row->row, outline->style->order);
        node = call_tree_root(row->tree);
        /* The row was opened to be seen, however small it is. */
        call_tree_open(row->tree, node);
    }
    while (node->child_count == 1 && node->children->weight == node->weight) {
        node = node->children;
        VEC_PUSH(&row->lines, (struct outline_line){.node = node,
                                                    .path = line.path,
                                                    .parent_weight = node->weight,
                                                    .depth = line.depth + 1,
                                                    .mark = ' ',
                                                    .continuation = true});
        call_tree_open(row->tree, node);
    }
    size_t count = MAX(shown_children(outline, row, node), MIN(node->child_count, !line.node));
    for (struct call_node *child = node->children; count--; child++) {
        const struct profile_frame *frame = child->frame;
        uint64_t identity[] = {line.path, hash_text(function_name(frame->frame.function)),
                               hash_text(function_binary_name(frame->frame.function)),
                               frame->frame.line, frame->location ? frame->location->offset : 0};
        struct outline_line branch = {.node = child,
                                      .path = hash_bytes(identity, sizeof identity),
                                      .parent_weight = node->weight,
                                      .depth = line.depth + 1};
        add_branch(outline, row, branch, child, fold & FOLD_DEEP ? fold : inherited);
    }
}

static struct outline_row *laid_out(struct outline *outline, size_t index)
{
    struct outline_row *row = &outline->rows.items[index];
    if (!row->lines.count) {
        struct outline_line head = {.path = row_identity(outline->table, row->row)};
        add_branch(outline, row, head, NULL, outline->fold_of_all);
    }
    return row;
}

const struct outline_line *outline_line(struct outline *outline, struct outline_place place)
{
    return &laid_out(outline, place.row)->lines.items[place.line];
}

bool outline_next(struct outline *outline, struct outline_place *place)
{
    if (place->line + 1 < laid_out(outline, place->row)->lines.count)
        place->line++;
    else if (place->row + 1 < outline->rows.count)
        *place = (struct outline_place){place->row + 1, 0};
    else
        return false;
    return true;
}

static struct outline_place end_of_row(struct outline *outline, size_t row)
{
    return (struct outline_place){row, laid_out(outline, row)->lines.count - 1};
}

static void go_back(struct outline *outline, struct outline_place *place, ptrdiff_t lines)
{
    for (; lines > 0 && (place->row || place->line); lines--) {
        if (place->line)
            place->line--;
        else
            *place = end_of_row(outline, place->row - 1);
    }
}

static bool is_before(struct outline_place a, struct outline_place b)
{
    return a.row != b.row ? a.row < b.row : a.line < b.line;
}

void outline_move(struct outline *outline, ptrdiff_t by, int height)
{
    if (!outline->rows.count)
        return;
    if (by <= -INT_MAX)
        outline->cursor = (struct outline_place){0};
    else if (by >= INT_MAX)
        outline->cursor = end_of_row(outline, outline->rows.count - 1);
    else if (by < 0)
        go_back(outline, &outline->cursor, -by);
    while (by > 0 && outline_next(outline, &outline->cursor))
        by--;

    struct outline_place *top = &outline->top, highest = outline->cursor;
    top->line = MIN(top->line, end_of_row(outline, top->row).line);
    go_back(outline, &highest, height - 1);
    if (is_before(*top, highest))
        *top = highest;
    if (is_before(outline->cursor, *top))
        *top = outline->cursor;
}

/* Puts the cursor on the line of its row that has this path, or else on the row. */
static void find_path(struct outline *outline, uint64_t path)
{
    const struct outline_row *row = laid_out(outline, outline->cursor.row);
    outline->cursor.line = 0;
    for (size_t line = row->lines.count; line--;) {
        if (row->lines.items[line].path == path)
            outline->cursor.line = line;
    }
}

static void fold_at_cursor(struct outline *outline, bool open, bool deep)
{
    uint64_t path = outline_line(outline, outline->cursor)->path;
    *map_at(&outline->folds, path) = new_fold(outline, open, deep);
    outline->rows.items[outline->cursor.row].lines.count = 0;
    find_path(outline, path);
}

bool outline_toggle(struct outline *outline, bool deep)
{
    char mark = outline->rows.count ? outline_line(outline, outline->cursor)->mark : ' ';
    if (mark != ' ')
        fold_at_cursor(outline, mark == '+', deep);
    return mark != ' ';
}

void outline_close_row(struct outline *outline)
{
    outline->cursor.line = 0;
    if (outline->rows.count)
        fold_at_cursor(outline, false, true);
}

void outline_fold_all(struct outline *outline, bool open)
{
    map_clear(&outline->folds);
    outline->fold_of_all = new_fold(outline, open, true);
    VEC_FOREACH (row, &outline->rows)
        row->lines.count = 0;
    outline->cursor.line = outline->top.line = 0;
}

void outline_detach(struct outline *outline)
{
    if (outline->rows.count) {
        struct outline_place cursor = outline->cursor;
        outline->cursor_path = outline_line(outline, cursor)->path;
        outline->cursor_row =
            cursor.row || cursor.line || outline_line(outline, cursor)->mark == '-'
                ? laid_out(outline, cursor.row)->lines.items->path
                : 0;
        outline->rows_above_cursor = cursor.row - MIN(outline->top.row, cursor.row);
    }
    VEC_FOREACH (row, &outline->rows) {
        if (row->tree)
            call_tree_destroy(row->tree);
        VEC_FREE(&row->lines);
    }
    outline->rows.count = 0;
    outline->table = NULL;
}

void outline_attach(struct outline *outline, struct profile_table *table,
                    const struct table_row *const *rows, size_t count)
{
    outline->table = table;
    for (size_t index = 0; index < count; index++)
        VEC_PUSH(&outline->rows, (struct outline_row){.row = rows[index]});
    outline->cursor = outline->top = (struct outline_place){0};
    for (size_t index = 0; outline->cursor_row && index < outline->rows.count; index++) {
        if (row_identity(table, outline->rows.items[index].row) == outline->cursor_row) {
            outline->cursor.row = index;
            outline->top.row = index - MIN(index, outline->rows_above_cursor);
            find_path(outline, outline->cursor_path);
            break;
        }
    }
}

void outline_deinit(struct outline *outline)
{
    outline_detach(outline);
    VEC_FREE(&outline->rows);
    map_deinit(&outline->folds);
}

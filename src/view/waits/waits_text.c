#include "view/waits/waits_text.h"

#include "profile/table.h"
#include "view/cells.h"

enum {
    SHARE_WIDTH = 8,
    INDENT = SHARE_WIDTH + 2,
    NARROWEST_TEXT = 24,
    LEAST_SHARE = 400 /* a row is shown from one part in so many of what is not idle */
};

static void put_line(struct out *out, const char *text, size_t room)
{
    out_repeat(out, ' ', INDENT - SHARE_WIDTH);
    if (text_width(text) > room) {
        out_text_fitted(out, text, room - 2);
        out_string(out, "..");
    } else {
        out_text(out, text);
    }
    out_char(out, '\n');
}

/* The culprit goes on a line of its own rather than being cut off. Returns the number of lines. */
static size_t put_row(struct out *out, const struct wait_row *row, size_t room)
{
    AUTO(out_deinit) struct out waiter = {0}, culprit = {0};
    wait_row_write_waiter(row, &waiter);
    wait_row_write_culprit(row, &culprit);
    out_string(&waiter, culprit.length ? "," : "");
    bool fits = text_width(out_peek(&waiter)) + 1 + text_width(out_peek(&culprit)) <= room;
    if (fits && culprit.length)
        out_printf(&waiter, " %s", out_peek(&culprit));
    put_line(out, out_peek(&waiter), room);
    if (fits || !culprit.length)
        return 1;
    out_repeat(out, ' ', SHARE_WIDTH + 2);
    put_line(out, out_peek(&culprit), room - 2);
    return 2;
}

static void put_idle(struct out *out, const struct wait_list *list, size_t room)
{
    const struct wait_row *heaviest = list->rows.items;
    while (!heaviest->is_idle)
        heaviest++;
    AUTO(out_deinit) struct out text = {0};
    out_printf(&text, "%zu %s for work or an exit, most of all in ", list->idle_threads,
               list->idle_threads == 1 ? "thread waits" : "threads wait");
    wait_place_write(heaviest->object.wait->place, &text);
    put_line(out, out_peek(&text), room);
}

static bool is_runnable(const struct wait_row *row)
{
    return row->object.wait->kind == WAIT_RUNNABLE;
}

static void put_runnable(struct out *out, const struct wait_list *list, size_t room)
{
    const struct wait_row *heaviest = list->rows.items;
    while (!is_runnable(heaviest))
        heaviest++;
    const struct code_function *function = heaviest->object.wait->place->frame.function;
    AUTO_FREE char *text = xasprintf("waiting for a CPU%s%s", function ? ", most of all in " : "",
                                     function ? function_name(function) : "");
    put_line(out, text, room);
}

void waits_text_write(struct out *out, const struct wait_list *list, uint64_t whole,
                      size_t most_lines, size_t columns, bool colour)
{
    size_t room = MAX(columns, INDENT + NARROWEST_TEXT) - INDENT;
    uint64_t least = (whole - list->idle_weight) / LEAST_SHARE;
    bool shows_runnable = list->runnable_weight > least;
    bool shows_idle = list->idle_weight > whole / LEAST_SHARE;
    size_t lines = (size_t)shows_runnable + shows_idle + 1, others = 0;
    uint64_t others_weight = 0;
    out_printf(out, "%*s  Wait%s\n", SHARE_WIDTH, "Share",
               list->has_causes ? "" : " (root also sees on what, and who ends it)");
    VEC_FOREACH (row, &list->rows) {
        if (row->is_idle || is_runnable(row))
            continue;
        if (lines >= most_lines || row->weight <= least) {
            others++;
            others_weight += row->weight;
            continue;
        }
        percent_write(out, percent_of(row->weight, whole), SHARE_WIDTH - 1, 1, colour);
        lines += put_row(out, row, room);
    }
    if (others_weight > least) {
        AUTO_FREE char *text = xasprintf("%zu more, which the page lists", others);
        percent_write(out, percent_of(others_weight, whole), SHARE_WIDTH - 1, 1, colour);
        put_line(out, text, room);
    }
    if (shows_runnable) {
        percent_write(out, percent_of(list->runnable_weight, whole), SHARE_WIDTH - 1, 1, colour);
        put_runnable(out, list, room);
    }
    if (shows_idle) {
        percent_write(out, percent_of(list->idle_weight, whole), SHARE_WIDTH - 1, 1, false);
        put_idle(out, list, room);
    }
}

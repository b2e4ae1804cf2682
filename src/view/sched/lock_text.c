#include "view/sched/lock_text.h"

#include "view/cells.h"

#include <inttypes.h>

enum {
    COUNT_WIDTH = 10,
    WAIT_WIDTH = 12,
    KEY_WIDTH = 10,
    ADDRESS_WIDTH = 16,
};

static const char *const figure_titles[LOCK_FIGURE_COUNT] = {"contended", "total wait", "max wait",
                                                             "min wait", "avg wait"};
static const char *const key_titles[][2] = {
    [LOCKS_BY_CALLER] = {"type", "caller"},
    [LOCKS_BY_THREAD] = {"pid", "comm"},
    [LOCKS_BY_ADDRESS] = {"address", "symbol"},
    [LOCKS_BY_OWNER] = {"pid", "owner"},
};

struct lock_printer {
    struct out *out;
    enum lock_grouping grouping;
    bool with_stacks;
    const char *separator;
    struct lock_figures columns;
};

static void put_wait(struct out *out, uint64_t ns)
{
    static const struct {
        uint64_t size;
        const char *name;
    } units[] = {{3600 * NS_PER_S, "h "},
                 {60 * NS_PER_S, "m "},
                 {NS_PER_S, "s "},
                 {NS_PER_MS, "ms"},
                 {NS_PER_US, "us"}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (ns >= units[i].size) {
            out_printf(out, "%9.2f %s", (float)ns / (float)units[i].size, units[i].name);
            return;
        }
    }
    out_printf(out, "%9" PRIu64 " ns", ns);
}

static void put_separated(const struct lock_printer *printer, const char *text)
{
    out_printf(printer->out, "%s ", printer->separator);
    out_separated_field(printer->out, text, printer->separator);
}

static void put_keys(const struct lock_printer *printer, const char *first, const char *second)
{
    if (printer->separator) {
        put_separated(printer, first);
        put_separated(printer, second);
        return;
    }
    out_string(printer->out, "   ");
    out_text_padded(printer->out, first,
                    printer->grouping == LOCKS_BY_ADDRESS ? ADDRESS_WIDTH : KEY_WIDTH);
    out_textf(printer->out, "   %s", second);
}

/* `row` is NULL for their titles. */
static void put_figures(const struct lock_printer *printer, const struct lock_row *row)
{
    struct out *out = printer->out;
    for (size_t i = 0; i < printer->columns.count; i++) {
        enum lock_figure figure = printer->columns.items[i];
        int width = figure == LOCK_CONTENDED ? COUNT_WIDTH : WAIT_WIDTH;
        if (i)
            out_printf(out, "%s ", printer->separator ? printer->separator : "");
        if (printer->separator)
            width = 0;
        if (!row)
            out_printf(out, "%*s", width, figure_titles[figure]);
        else if (width == WAIT_WIDTH)
            put_wait(out, row->figures[figure]);
        else
            out_unsigned(out, row->figures[figure], width);
    }
}

static void put_heading(const struct lock_printer *printer)
{
    out_string(printer->out, printer->separator ? "# output: " : "");
    put_figures(printer, NULL);
    put_keys(printer, key_titles[printer->grouping][0], key_titles[printer->grouping][1]);
    if (printer->separator && printer->grouping == LOCKS_BY_ADDRESS)
        put_separated(printer, "type");
    if (printer->separator && printer->with_stacks)
        put_separated(printer, "stacktrace");
    out_string(printer->out, printer->separator ? "\n" : "\n\n");
}

static void put_stack(const struct lock_printer *printer, const char *lines)
{
    AUTO(out_deinit) struct out field = {0};
    for (size_t size; *lines; lines += size + 1) {
        size = strcspn(lines, "\n");
        if (printer->separator)
            out_printf(&field, "%s%.*s", field.length ? ":" : "", (int)size, lines);
        else
            out_printf(printer->out, "\n\t\t\t%.*s", (int)size, lines);
    }
    if (printer->separator)
        put_separated(printer, out_peek(&field));
}

static void put_row(const struct lock_printer *printer, const struct lock_row *row)
{
    const struct lock_row_key *key = &row->key;
    const char *name = key->name ? key->name : "Unknown";
    put_figures(printer, row);
    if (printer->grouping == LOCKS_BY_CALLER) {
        put_keys(printer, key->type, name);
    } else if (printer->grouping == LOCKS_BY_ADDRESS) {
        AUTO_FREE char *address = xasprintf("%016" PRIx64, key->number);
        put_keys(printer, address, name);
        if (printer->separator)
            put_separated(printer, key->type);
        else
            out_printf(printer->out, " (%s)", key->type);
    } else {
        AUTO_FREE char *tid = xasprintf("%d", key->name ? (int32_t)key->number : -1);
        put_keys(printer, tid, name);
    }
    if (printer->with_stacks)
        put_stack(printer, key->stack ? key->stack : "");
    out_char(printer->out, '\n');
}

void lock_text_write(struct out *out, const struct lock_totals *totals, enum lock_grouping grouping,
                     bool with_stacks, const struct lock_style *style)
{
    struct lock_printer printer = {.out = out,
                                   .grouping = grouping,
                                   .with_stacks = with_stacks,
                                   .separator = style->separator,
                                   .columns = style->columns};
    if (!style->no_heading)
        put_heading(&printer);
    for (size_t i = 0; i < totals->rows.count && (!style->most_rows || i < style->most_rows); i++)
        put_row(&printer, &totals->rows.items[i]);
}

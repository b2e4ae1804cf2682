#include "view/text/report_text.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "profile/verdict/sample_selection.h"
#include "view/span_profiles.h"

#include <inttypes.h>

enum {
    LEVEL_INDENT = 3,
    ROWS_PER_WAVE = 256, /* with call graphs: how many rows' text is held at once */
    PLAIN_ROWS_PER_TASK = 128,
    MOST_CACHED_CELLS = 4096
};

static void put_headers(struct out *out, const struct report_section *section)
{
    const char *separator = section->report->settings.separator;
    AUTO(out_deinit) struct out names = {0};
    AUTO(out_deinit) struct out dots = {0};
    VEC_FOREACH (column, &section->columns) {
        bool first = column == section->columns.items;
        if (separator) {
            size_t repeats = column->kind < COLUMN_KEY ? section->table->query.event_count : 1;
            for (size_t i = 0; i < repeats; i++) {
                out_string(&names, first && !i ? "" : separator);
                out_separated_field(&names, column->header, separator);
            }
            continue;
        }
        size_t width = MIN(text_width(column->header), column->width);
        bool right = column->on_the_right;
        out_repeat(&names, ' ', (first ? 0 : 2) + (right ? (ptrdiff_t)(column->width - width) : 0));
        out_text_fitted(&names, column->header, right ? width : column->width);
        out_repeat(&dots, ' ', first ? 0 : 2);
        out_repeat(&dots, '.', (ptrdiff_t)column->width);
    }
    out_trim_spaces(&names);
    out_printf(out, "# %s\n", out_peek(&names));
    if (!separator)
        out_printf(out, "# %s\n#\n", out_peek(&dots));
}

static void put_separated_cells(struct out *line, const struct report_section *section,
                                const struct table_row *row)
{
    const char *separator = section->report->settings.separator;
    AUTO(out_deinit) struct out cell = {0};
    VEC_FOREACH (column, &section->columns) {
        const char *before = column == section->columns.items ? "" : separator;
        if (column->kind == COLUMN_KEY) {
            out_string(line, before);
            out_separated_field(line, table_text(section->table, row, column->key), separator);
            continue;
        }
        /* The cell holds a number for each event. */
        cell.length = 0;
        report_cell_write(&cell, section, column, row, false);
        for (const char *text = out_peek(&cell); *(text += strspn(text, " ")); before = separator) {
            size_t size = strcspn(text, " ");
            out_string(line, before);
            out_bytes(line, text, size);
            text += size;
        }
    }
}

/* Most cells of a long table are only copied. False for any other. */
static bool put_plain_cell(struct out *text, const struct report_section *section,
                           const struct report_column *column, const struct table_row *row)
{
    if (column->kind != COLUMN_KEY)
        return false;
    const struct table_cell *cell = table_cell_of(section->table, row->id, column->key);
    if (!cell->is_plain || cell->width > column->width)
        return false;
    char *to = memset(out_reserve(text, 2 + column->width), ' ', 2 + column->width);
    memcpy(to + 2 + (column->on_the_right ? column->width - cell->width : 0), cell->text,
           cell->width);
    text->length += 2 + column->width;
    return true;
}

/* `text` collects in memory. */
static void put_row(struct out *text, const struct report_section *section,
                    const struct table_row *row)
{
    const struct report_settings *settings = &section->report->settings;
    if (settings->separator) {
        put_separated_cells(text, section, row);
    } else {
        VEC_FOREACH (column, &section->columns) {
            bool unpadded = column == &VEC_LAST(&section->columns) && !settings->widths &&
                            !column->on_the_right;
            if (!unpadded && put_plain_cell(text, section, column, row))
                continue;
            out_string(text, "  ");
            if (unpadded)
                out_text(text, table_text(section->table, row, column->key));
            else
                report_cell_write(text, section, column, row, settings->colour);
        }
    }
    out_char(text, '\n');
    if (section->has_call_graphs)
        call_graph_write(text, section->table, row, &settings->call_graph, settings->colour);
}

struct wave {
    const struct report_section *section;
    size_t first_row, rows_per_task;
    struct out texts[ROWS_PER_WAVE];
};

static void put_task_rows(void *context, size_t task, unsigned worker)
{
    struct wave *wave = context;
    size_t first = wave->first_row + task * wave->rows_per_task;
    size_t end = MIN(first + wave->rows_per_task, wave->section->rows.count);
    for (size_t i = first; i < end; i++) {
        /* They lie in the order in which the rows were found. */
        const struct table_row *row = wave->section->rows.items[i];
        prefetch(row->costs);
        prefetch(table_cell_ids(wave->section->table, row->id));
        prefetch(table_cell_ids(wave->section->table, row->id + 1) - 1);
    }
    const struct profile_table *table = wave->section->table;
    for (size_t key = 0; key < table->query.key_count; key++) {
        if (table->columns[table->columns[key].shown].cells.count < MOST_CACHED_CELLS)
            continue;
        for (size_t i = first; i < end; i++)
            prefetch(table_cell_of(table, wave->section->rows.items[i]->id, key));
        for (size_t i = first; i < end; i++)
            prefetch(table_text(table, wave->section->rows.items[i], key));
    }
    struct out text = wave->texts[task]; /* its neighbours are other threads' */
    for (size_t i = first; i < end; i++)
        put_row(&text, wave->section, wave->section->rows.items[i]);
    wave->texts[task] = text;
}

/* Only one section's column headers and rows. */
static void report_write_section(struct out *out, const struct report_section *section)
{
    if (!section->report->settings.bare)
        put_headers(out, section);
    AUTO_FREE struct wave *wave = NEW(struct wave);
    wave->section = section;
    wave->rows_per_task = section->has_call_graphs ? 1 : PLAIN_ROWS_PER_TASK;
    unsigned workers = parallel_workers();
    while (wave->first_row < section->rows.count && !out->failure) {
        size_t left = ALIGN_UP(section->rows.count - wave->first_row, wave->rows_per_task);
        size_t tasks = MIN(left / wave->rows_per_task, ROWS_PER_WAVE);
        parallel_for(workers, tasks, put_task_rows, wave);
        for (size_t i = 0; i < tasks; i++) {
            out_move(out, &wave->texts[i]);
            if (section->has_call_graphs) /* one of them can be very long */
                out_deinit(&wave->texts[i]);
        }
        wave->first_row += tasks * wave->rows_per_task;
    }
    for (size_t i = 0; i < ROWS_PER_WAVE; i++)
        out_deinit(&wave->texts[i]);
}

struct level {
    struct report_section section;
    struct keyed *by_parent; /* the rows' positions, by their parent's id */
};

static void put_level(struct out *out, const struct level *levels, size_t depth, uint64_t parent)
{
    const struct report_section *section = &levels[depth].section;
    const struct report_settings *settings = &section->report->settings;
    const struct keyed *links = levels[depth].by_parent;
    size_t count = section->rows.count;
    for (size_t i = count_at_most(links, count, sizeof *links, parent - 1);
         i < count && links[i].key == parent; i++) {
        const struct table_row *row = section->rows.items[links[i].value];
        out_repeat(out, ' ', (ptrdiff_t)(depth * LEVEL_INDENT));
        VEC_FOREACH (column, &section->columns)
            if (column->kind != COLUMN_KEY) {
                out_string(out, "  ");
                report_cell_write(out, section, column, row, settings->colour);
            }
        out_repeat(out, ' ', 2 + (ptrdiff_t)((section->report->keys.count - 1) * LEVEL_INDENT));
        out_text(out, table_text(section->table, row, depth));
        out_char(out, '\n');
        if (depth + 1 < section->report->keys.count)
            put_level(out, levels, depth + 1, (uint64_t)row->id + 1);
        else if (section->has_call_graphs)
            call_graph_write(out, section->table, row, &settings->call_graph, settings->colour);
    }
}

static void put_hierarchy_headers(struct out *out, const struct report_section *section)
{
    const sort_key_vec *keys = &section->report->keys;
    ptrdiff_t indent = (ptrdiff_t)((keys->count - 1) * LEVEL_INDENT), numbers = indent - 2;
    ptrdiff_t names = -3;
    out_printf(out, "# %*s", (int)indent, "");
    VEC_FOREACH (column, &section->columns)
        if (column->kind != COLUMN_KEY) {
            out_textf(out, "%*s  ", (int)column->width, column->header);
            numbers += (ptrdiff_t)column->width + 2;
        }
    VEC_FOREACH (key, keys) {
        const char *header = key->header + strspn(key->header, " ");
        out_textf(out, "%s%s", key == keys->items ? "" : " / ", header);
        names += (ptrdiff_t)text_width(header) + 3;
    }
    out_string(out, "\n# ");
    out_repeat(out, '.', numbers);
    out_string(out, "  ");
    out_repeat(out, '.', names);
    out_string(out, "\n#\n");
}

static void put_hierarchy(struct out *out, const struct report *report,
                          const struct profile *profile, struct event_span span)
{
    AUTO_FREE struct level *levels = NEW_ARRAY(struct level, report->keys.count);
    for (size_t depth = 0; depth < report->keys.count; depth++) {
        struct report_section *section = &levels[depth].section;
        report_section_init(section, report, profile, span, depth + 1, report->filter);
        struct keyed *links = levels[depth].by_parent =
            NEW_ARRAY(struct keyed, section->rows.count);
        for (size_t i = 0; i < section->rows.count; i++) {
            const struct table_row *row = section->rows.items[i];
            uint64_t parent =
                depth ? table_find(levels[depth - 1].section.table, section->table, row)->id : 0;
            links[i] = (struct keyed){parent + 1, i};
        }
        sort_keyed(links, section->rows.count);
    }
    if (!report->settings.bare)
        put_hierarchy_headers(out, &levels->section);
    put_level(out, levels, 0, 1);
    for (size_t depth = 0; depth < report->keys.count; depth++) {
        report_section_deinit(&levels[depth].section);
        free(levels[depth].by_parent);
    }
}

static void put_heading(struct out *out, const struct report *report, const struct profile *profile,
                        struct event_span span)
{
    uint64_t samples = 0, weight = 0;
    for (uint32_t i = span.first; i < span.first + span.count; i++) {
        samples += profile->events.items[i].samples;
        weight += profile->events.items[i].weight;
    }
    const char *unit = " KMG";
    for (; samples > 1000 && unit[1]; unit++)
        samples /= 1000;
    AUTO(out_deinit) struct out name = {0};
    if (sample_selection_write(&name, profile, span.first, span.count,
                               !report->settings.no_children))
        out_textf(out, "# %s\n", out_peek(&name));
    name.length = 0;
    report_span_name(&name, profile, span);
    out_textf(out, "# Samples: %" PRIu64 "%c of event%s '%s'\n# %s: %" PRIu64 "\n#\n", samples,
              *unit, span.count > 1 ? "s" : "", out_peek(&name),
              report->settings.memory ? "Total weight " : "Event count (approx.)", weight);
}

/* As in perf, a column that a filter leaves with one value is not shown, unless all are. */
static void drop_settled_columns(struct report_section *section)
{
    const struct report *report = section->report;
    const struct sample_filter *filter = report->filter;
    if (!filter || (report->settings.fields && *report->settings.fields != '+'))
        return;
    AUTO_VEC column_vec kept = {0};
    bool has_key = false;
    VEC_FOREACH (column, &section->columns) {
        const char *name =
            column->kind == COLUMN_KEY ? sort_key_name(&report->keys.items[column->key]) : "";
        if ((text_equals(name, "comm") && filter->comms.count == 1) ||
            (text_equals(name, "dso") && filter->dsos.count == 1) ||
            (text_equals(name, "symbol") && filter->symbols.count == 1))
            continue;
        VEC_PUSH(&kept, *column);
        has_key |= column->kind == COLUMN_KEY;
    }
    if (has_key) {
        VEC_FREE(&section->columns);
        section->columns = STEAL_VEC(&kept);
    }
}

static void put_only_value(struct out *out, const char *key, const string_vec *values)
{
    if (values->count == 1)
        out_textf(out, "# %s: %s\n", key, values->items[0]);
}

void report_write_text(struct out *out, const struct report *report, const struct profile *profile)
{
    bool comments = !report->settings.bare;
    if (comments && report->filter) {
        put_only_value(out, "comm", &report->filter->comms);
        put_only_value(out, "dso", &report->filter->dsos);
        put_only_value(out, "symbol", &report->filter->symbols);
    }
    if (comments)
        out_printf(out, "#\n# Total Lost Samples: %" PRIu64 "\n#\n", profile_totals(profile).lost);
    bool has_rows = false, has_table = false;
    AUTO(span_profiles_deinit) struct span_profiles parts = {.whole = profile};
    for (struct event_span span = {0}; report_next_span(report, profile, &span);) {
        const struct profile *part = span_profile(&parts, report, span);
        if (comments)
            put_heading(out, report, profile, span);
        if (report->settings.hierarchy && report->keys.count) {
            put_hierarchy(out, report, part, span);
        } else {
            AUTO(report_section_deinit) struct report_section section;
            report_section_init(&section, report, part, span, report->keys.count, report->filter);
            has_table = true;
            has_rows |= section.rows.count > 0;
            drop_settled_columns(&section);
            report_write_section(out, &section);
        }
        out_string(out, comments ? "\n\n" : "\n");
    }
    if (comments && has_table && !has_rows)
        notice(
            "no row passes the filters and limits; --comms, --dsos and --symbols take whole names");
}

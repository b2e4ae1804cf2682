/* One event's or group's rows, and the text of their cells. */
#include "base/terminal.h"
#include "view/report.h"

enum {
    PERCENT_WIDTH = 8,
    COUNT_WIDTH = 12
};

/* Where the costs that a column shows begin. */
static size_t costs_at(const struct profile_table *table, enum column_kind kind)
{
    return kind == COLUMN_LATENCY || kind == COLUMN_LATENCY_CHILDREN ? table_latency_at(table)
                                                                     : table_overhead_at(table);
}

static uint64_t number_of(enum column_kind kind, const struct table_cost *cost)
{
    switch (kind) {
    case COLUMN_CHILDREN:
    case COLUMN_LATENCY_CHILDREN:
        return cost->children;
    case COLUMN_KERNEL:
        return cost->kernel;
    case COLUMN_USER:
        return cost->self - cost->kernel;
    case COLUMN_SAMPLES:
        return cost->samples;
    default:
        return cost->self;
    }
}

static int compare_by_columns(const void *left, const void *right, void *context)
{
    const struct report_section *section = context;
    const struct table_row *a = *(const struct table_row *const *)left;
    const struct table_row *b = *(const struct table_row *const *)right;
    VEC_FOREACH (column, &section->columns) {
        size_t lead = costs_at(section->table, column->kind) + section->table->query.lead_event;
        int order = 0;
        if (column->kind == COLUMN_KEY)
            order = table_compare_key(section->table, a, b, column->key);
        else if (column->kind < COLUMN_KEY)
            order = COMPARE(number_of(column->kind, &b->costs[lead]),
                            number_of(column->kind, &a->costs[lead]));
        if (order)
            return order;
    }
    return COMPARE(a, b);
}

static bool within_limit(const struct report_section *section, const struct table_row *row)
{
    const struct profile_table *table = section->table;
    for (size_t i = 0; i < table->cost_count; i++)
        if (percent_of(table_weight(table, row, i), table->totals[i].self) >=
            section->report->settings.percent_limit)
            return true;
    return false;
}

static void choose_rows(struct report_section *section)
{
    size_t limit = section->report->settings.row_limit;
    bool any_share = section->report->settings.percent_limit <= 0;
    VEC_FOREACH (row, &section->table->rows)
        if ((any_share || within_limit(section, row)) && (!limit || section->rows.count < limit))
            VEC_PUSH(&section->rows, row);
    if (section->report->ordered_by_columns && section->rows.count)
        qsort_r(section->rows.items, section->rows.count, sizeof(void *), compare_by_columns,
                section);
}

static void add_ratio_columns(struct report_section *section, struct event_span span)
{
    VEC_FOREACH (ratio, &section->report->ratios) {
        struct report_column column = {.kind = COLUMN_RATIO, .ratio = *ratio};
        for (size_t i = 0; i < ratio->formula->input_count; i++)
            column.ratio.events[i] += (uint32_t)table_overhead_at(section->table) - span.first;
        if (ratio_is_within(ratio, span.first, span.count))
            VEC_PUSH(&section->columns, column);
    }
}

static void choose_columns(struct report_section *section, struct event_span span)
{
    bool has_ratios = false;
    VEC_FOREACH (column, &section->report->columns) {
        if (column->kind == COLUMN_KEY && !has_ratios) {
            add_ratio_columns(section, span);
            has_ratios = true;
        }
        if (column->kind != COLUMN_KEY || column->key < section->table->query.key_count)
            VEC_PUSH(&section->columns, *column);
    }
    if (!has_ratios)
        add_ratio_columns(section, span);
}

static void add_branch_columns(struct report_section *section)
{
    section->branches = branch_totals_of_rows(section->table);
    for (enum column_kind kind = COLUMN_PREDICTED; kind <= COLUMN_CYCLES; kind++)
        VEC_PUSH(&section->columns, (struct report_column){.kind = kind});
}

static size_t widest_cell(const struct report_section *section, const struct report_column *column)
{
    size_t width = column->kind < COLUMN_SAMPLES ? PERCENT_WIDTH : COUNT_WIDTH;
    if (column->kind == COLUMN_RATIO)
        return RATIO_WIDTH;
    if (column->kind > COLUMN_RATIO)
        return strlen("100.0%");
    if (column->kind != COLUMN_KEY)
        return width * section->table->query.event_count;
    if (section->rows.count == section->table->rows.count)
        return section->table->columns[column->key].width;
    width = 0;
    VEC_FOREACH (row, &section->rows)
        width = MAX(width, table_cell_of(section->table, (*row)->id, column->key)->width);
    return width;
}

static void measure_columns(struct report_section *section)
{
    static const char *const headers[] = {
        [COLUMN_CHILDREN] = "Children",
        [COLUMN_SELF] = "Overhead",
        [COLUMN_KERNEL] = "sys",
        [COLUMN_USER] = "usr",
        [COLUMN_LATENCY_CHILDREN] = "Latency",
        [COLUMN_LATENCY] = "Latency",
        [COLUMN_SAMPLES] = "Samples",
        [COLUMN_PERIOD] = "Period",
        [COLUMN_PREDICTED] = "Predicted",
        [COLUMN_ABORTS] = "Abort",
        [COLUMN_CYCLES] = "Cycles",
    };
    const struct report *report = section->report;
    for (size_t i = 0; i < section->columns.count; i++) {
        struct report_column *column = &section->columns.items[i];
        if (column->kind == COLUMN_KEY)
            column->header = report->keys.items[column->key].header;
        else if (column->kind == COLUMN_RATIO)
            column->header = column->ratio.name;
        else if (column->kind == COLUMN_SELF && !report->settings.no_children)
            column->header = "Self";
        else
            column->header = headers[column->kind];
        column->on_the_right = column->kind != COLUMN_KEY ||
                               sort_key_has(&report->keys.items[column->key], SORT_RIGHT);
        column->width = i < report->widths.count ? report->widths.items[i] : 0;
        if (!column->width) {
            size_t widest = widest_cell(section, column);
            column->width = MAX(text_width(column->header), widest);
        }
    }
}

void report_section_init(struct report_section *section, const struct report *report,
                         const struct profile *profile, struct event_span span, size_t key_count,
                         const struct sample_filter *filter)
{
    const struct report_settings *settings = &report->settings;
    AUTO_FREE uint32_t *events = NEW_ARRAY(uint32_t, span.count);
    for (uint32_t i = 0; i < span.count; i++)
        events[i] = span.first + i;
    size_t lead = (size_t)settings->group_sort_index;
    struct table_query query = {
        .keys = report->keys.items,
        .key_count = key_count,
        .events = events,
        .event_count = span.count,
        .children = !settings->no_children,
        .filter = filter,
        .lead_event = lead < span.count ? lead : 0,
        .relative = settings->relative,
        .latency = report->latency,
    };
    *section = (struct report_section){.report = report, .table = table_create(profile, &query)};
    section->has_call_graphs =
        settings->call_graph.form != GRAPH_NONE &&
        (profile->events.items[span.first].has_stacks || settings->call_graph.with_branches);
    choose_columns(section, span);
    if (settings->branch_history && !settings->hierarchy &&
        (!settings->fields || *settings->fields == '+'))
        add_branch_columns(section);
    choose_rows(section);
    measure_columns(section);
}

void report_section_deinit(struct report_section *section)
{
    if (section->table)
        table_destroy(section->table);
    VEC_FREE(&section->columns);
    VEC_FREE(&section->rows);
    free(STEAL(section->branches));
    section->table = NULL;
}

struct ratio_value report_ratio_of(const struct report_column *column, const struct table_row *row)
{
    struct ratio_input inputs[RATIO_MOST_EVENTS];
    for (size_t i = 0; i < column->ratio.formula->input_count; i++) {
        const struct table_cost *cost = &row->costs[column->ratio.events[i]];
        inputs[i] = (struct ratio_input){cost->self, cost->samples};
    }
    return ratio_of(&column->ratio, inputs);
}

static void write_numbers(struct out *out, const struct profile_table *table,
                          const struct report_column *column, const struct table_row *row,
                          bool colour)
{
    size_t events = table->query.event_count, first = costs_at(table, column->kind);
    for (size_t i = 0; i < events; i++) {
        int width = (int)(column->width / events + (i ? 0 : column->width % events));
        uint64_t number = number_of(column->kind, &row->costs[first + i]);
        if (column->kind >= COLUMN_SAMPLES) {
            out_char(out, ' ');
            out_unsigned(out, number, MAX(width - 1, 0));
            continue;
        }
        double percent = percent_of(number, table->totals[first + i].self);
        if (percent < 0.004 && !*heat_start(colour, percent)) { /* most rows of a long table */
            out_repeat(out, ' ', width - (int)strlen(" 0.00%"));
            out_string(out, " 0.00%");
            continue;
        }
        out_printf(out, "%s %*.2f%%%s", heat_start(colour, percent), MAX(width - 2, 0), percent,
                   heat_end(colour, percent));
    }
}

static void write_branch_figure(struct out *out, const struct report_column *column,
                                const struct branch_totals *totals)
{
    int width = (int)column->width;
    uint64_t judged = totals->predicted + totals->mispredicted;
    if (column->kind == COLUMN_PREDICTED && judged)
        out_printf(out, "%*.1f%%", width - 1, percent_of(totals->predicted, judged));
    else if (column->kind == COLUMN_ABORTS && totals->targets)
        out_unsigned(out, totals->aborted, width);
    else if (column->kind == COLUMN_CYCLES && totals->cycles)
        out_unsigned(out, totals->cycles / totals->sources, width);
    else
        out_printf(out, "%*s", width, "-");
}

void report_cell_write(struct out *out, const struct report_section *section,
                       const struct report_column *column, const struct table_row *row, bool colour)
{
    if (column->kind == COLUMN_RATIO) {
        ratio_write(out, &column->ratio, report_ratio_of(column, row), (int)column->width);
    } else if (column->kind > COLUMN_RATIO) {
        write_branch_figure(out, column, &section->branches[row->id]);
    } else if (column->kind != COLUMN_KEY) {
        write_numbers(out, section->table, column, row, colour);
    } else {
        const struct table_cell *cell = table_cell_of(section->table, row->id, column->key);
        size_t width = column->on_the_right ? cell->width : column->width;
        out_repeat(out, ' ', (ptrdiff_t)column->width - (ptrdiff_t)width);
        out_text_fitted(out, cell->text, MIN(width, column->width));
    }
}

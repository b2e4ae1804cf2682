#include "view/text/report_json.h"

#include "view/text/health_text.h"

#include <inttypes.h>

static void put_member(struct out *out, const char *name, const char *text)
{
    out_json_string(out, name);
    out_string(out, ": ");
    out_json_string(out, text);
    out_string(out, ", ");
}

static void put_keys(struct out *out, const struct profile_table *table,
                     const struct table_row *row)
{
    for (size_t i = 0; i < table->query.key_count; i++) {
        const char *name = sort_key_name(&table->query.keys[i]), *cell = row->cells[i];
        const struct code_function *function = row->subject.function;
        if (!text_equals(name, "symbol")) {
            put_member(out, name, cell + strspn(cell, " "));
            continue;
        }
        put_member(out, name, function_name(function));
        out_printf(out, "\"kernel\": %s, \"inlined\": %s, ",
                   function->level == LEVEL_KERNEL ? "true" : "false",
                   function->kind == FUNCTION_INLINED ? "true" : "false");
    }
}

static void put_ratios(struct out *out, const struct report_section *section,
                       const struct table_row *row)
{
    bool any = false;
    VEC_FOREACH (column, &section->columns)
        if (column->kind == COLUMN_RATIO) {
            out_string(out, any ? ", " : ", \"ratios\": {");
            out_json_string(out, column->header);
            out_string(out, ": ");
            ratio_write_json(out, report_ratio_of(column, row));
            any = true;
        }
    out_string(out, any ? "}" : "");
}

static void put_row(struct out *out, const struct report_section *section,
                    const struct table_row *row, size_t event)
{
    const struct profile_table *table = section->table;
    const struct table_cost *cost = &row->costs[event];
    uint64_t total = table->totals[event].self;
    out_char(out, '{');
    put_keys(out, table, row);
    out_printf(out, "\"samples\": %" PRIu64 ", \"self\": %" PRIu64 ", \"self_percent\": %.4f",
               cost->samples, cost->self, percent_of(cost->self, total));
    if (table->query.children)
        out_printf(out, ", \"children\": %" PRIu64 ", \"children_percent\": %.4f", cost->children,
                   percent_of(cost->children, total));
    put_ratios(out, section, row);
    out_char(out, '}');
}

static void put_event(struct out *out, const struct report_section *section, size_t position)
{
    const struct profile_table *table = section->table;
    const struct profile_event *event =
        &table->profile->events.items[table->query.events[position]];
    out_char(out, '{');
    put_member(out, "name", event->name);
    out_printf(out, "\"samples\": %" PRIu64 ", \"weight\": %" PRIu64 ", \"rows\": [",
               event->samples, event->weight);
    VEC_FOREACH (row, &section->rows) {
        out_string(out, row == section->rows.items ? "\n" : ",\n");
        put_row(out, section, *row, position);
    }
    out_string(out, "]}");
}

void report_write_json(struct out *out, const struct report *report, const struct profile *profile,
                       struct profile_health *health)
{
    out_string(out, "{\"health\": ");
    health_write_json(out, health);
    out_string(out, ",\n\"events\": [");
    const char *separator = "";
    for (struct event_span span = {0}; report_next_span(report, profile, &span);) {
        AUTO(report_section_deinit) struct report_section section;
        report_section_init(&section, report, profile, span, report->keys.count, report->filter);
        for (size_t i = 0; i < span.count; i++) {
            out_string(out, separator);
            put_event(out, &section, i);
            separator = ",\n";
        }
    }
    out_string(out, "]}\n");
}

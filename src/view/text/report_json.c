#include "view/text/report_json.h"

#include "view/span_profiles.h"
#include "view/tasks/thread_totals_text.h"
#include "view/text/health_text.h"

void report_write_json_keys(struct json *json, const struct profile_table *table,
                            const struct table_row *row)
{
    for (size_t i = 0; i < table->query.key_count; i++) {
        const char *name = sort_key_name(&table->query.keys[i]), *cell = table_text(table, row, i);
        const struct code_function *function = row->subject.function;
        if (!text_equals(name, "symbol")) {
            json_string(json, name, cell + strspn(cell, " "));
            continue;
        }
        json_string(json, name, function_name(function));
        json_bool(json, "kernel", function->level == LEVEL_KERNEL);
        json_bool(json, "inlined", function->kind == FUNCTION_INLINED);
    }
}

static void put_ratios(struct json *json, const struct report_section *section,
                       const struct table_row *row)
{
    size_t count = 0;
    VEC_FOREACH (column, &section->columns)
        if (column->kind == COLUMN_RATIO) {
            if (!count++)
                json_object(json, "ratios");
            ratio_write_json(json_item(json, column->header), report_ratio_of(column, row));
        }
    if (count)
        json_end(json);
}

static void put_latency(struct json *json, const struct profile_table *table,
                        const struct table_row *row, size_t at)
{
    uint64_t total = table->totals[at].self;
    json_printf(json, "latency_percent", "%.4f", percent_of(row->costs[at].self, total));
    if (table->query.children)
        json_printf(json, "latency_children_percent", "%.4f",
                    percent_of(row->costs[at].children, total));
}

static void put_row(struct json *json, const struct report_section *section,
                    const struct table_row *row, size_t event)
{
    const struct profile_table *table = section->table;
    const struct table_cost *cost = &row->costs[table_overhead_at(table) + event];
    uint64_t total = table->totals[table_overhead_at(table) + event].self;
    json_object(json, NULL);
    report_write_json_keys(json, table, row);
    json_unsigned(json, "samples", cost->samples);
    json_unsigned(json, "self", cost->self);
    json_printf(json, "self_percent", "%.4f", percent_of(cost->self, total));
    if (table->query.children) {
        json_unsigned(json, "children", cost->children);
        json_printf(json, "children_percent", "%.4f", percent_of(cost->children, total));
    }
    if (table->query.latency != LATENCY_NONE)
        put_latency(json, table, row, table_latency_at(table) + event);
    put_ratios(json, section, row);
    json_end(json);
}

static void put_event(struct json *json, const struct report_section *section, size_t position)
{
    const struct profile_table *table = section->table;
    const struct profile_event *event =
        &table->profile->events.items[table->query.events[position]];
    json_object(json, NULL);
    json_string(json, "name", event->name);
    json_unsigned(json, "samples", event->samples);
    json_unsigned(json, "weight", event->weight);
    json_array(json, "rows");
    json_lines(json, "\n");
    VEC_FOREACH (row, &section->rows)
        put_row(json, section, *row, position);
    json_end(json);
    json_end(json);
}

void report_write_json(struct out *out, const struct report *report, const struct profile *profile,
                       struct profile_health *health)
{
    struct json json = {.out = out, .style = JSON_SPACED};
    json_object(&json, NULL);
    health_write_json(json_item(&json, "health"), health);
    json_lines(&json, "\n");
    json_array(&json, "events");
    AUTO(span_profiles_deinit) struct span_profiles parts = {.whole = profile};
    for (struct event_span span = {0}; report_next_span(report, profile, &span);) {
        const struct profile *part = span_profile(&parts, report, span);
        AUTO(report_section_deinit) struct report_section section;
        report_section_init(&section, report, part, span, report->keys.count, report->filter);
        for (size_t i = 0; i < span.count; i++) {
            put_event(&json, &section, i);
            json_lines(&json, "\n");
        }
    }
    if (profile->thread_totals) {
        json_end(&json);
        thread_totals_write_json(&json, profile);
    }
    json_finish(&json, "");
}

#include "view/text/diff_json.h"

#include "view/text/report_json.h"

static const char *const outcomes[] = {
    [GATE_PASSED] = "passed", [GATE_UNDECIDED] = "undecided", [GATE_FAILED] = "failed"};

static void put_sides(struct json *json, const struct comparison *comparison)
{
    const struct profile_table *table = comparison->table;
    json_array(json, "sides");
    VEC_FOREACH (side, comparison->sides) {
        uint64_t samples = 0;
        json_object(json, NULL);
        json_array(json, "files");
        for (size_t i = side->first; i < side->first + side->runs; i++) {
            json_string(json, NULL, table->profile->inputs.items[i].recording->name);
            samples += table->totals[i].samples;
        }
        json_end(json);
        json_unsigned(json, "samples", samples);
        json_printf(json, "weight", "%.0f",
                    comparison_whole(comparison, (size_t)(side - comparison->sides->items)));
        json_end(json);
    }
    json_end(json);
}

static void put_row(struct json *json, const struct comparison *comparison,
                    const struct table_row *row)
{
    json_object(json, NULL);
    report_write_json_keys(json, comparison->table, row);
    json_array(json, "sides");
    for (size_t side = 0; side < comparison->sides->count; side++) {
        json_object(json, NULL);
        json_printf(json, "weight", "%.0f", comparison_cost(comparison, row, side).mean);
        json_printf(json, "percent", "%.4f", comparison_share(comparison, row, side));
        if (side) {
            struct row_change change = comparison_change(comparison, row, side);
            if (change.defined)
                json_printf(json, "change", "%.6f", change.value);
            else
                json_literal(json, "change", "null");
            json_bool(json, "within_noise", change.within_noise);
        }
        json_end(json);
    }
    json_end(json);
    json_end(json);
}

static void put_gate(struct json *json, const struct comparison *comparison,
                     const struct gate *gate)
{
    json_object(json, "gate");
    json_string(json, "outcome", outcomes[gate->outcome]);
    json_array(json, "findings");
    VEC_FOREACH (finding, &gate->findings) {
        json_object(json, NULL);
        json_unsigned(json, "side", finding->side);
        json_bool(json, "total", !finding->row);
        if (finding->row)
            report_write_json_keys(json, comparison->table, finding->row);
        json_string(json, "outcome", outcomes[finding->outcome]);
        if (finding->doubt)
            json_string(json, "doubt", finding->doubt);
        json_bool(json, "new", finding->is_new);
        json_printf(json, "growth_percent", "%.4f", finding->growth);
        json_printf(json, "margin_percent", "%.4f", finding->margin);
        json_end(json);
    }
    json_end(json);
    json_end(json);
}

void diff_write_json(struct json *json, const struct comparison *comparison,
                     const struct gate *gate)
{
    const struct profile_table *table = comparison->table;
    json_object(json, NULL);
    json_string(json, "name", table->profile->events.items[table->query.events[0]].name);
    put_sides(json, comparison);
    if (gate)
        put_gate(json, comparison, gate);
    json_array(json, "rows");
    json_lines(json, "\n");
    VEC_FOREACH (row, &comparison->rows)
        put_row(json, comparison, *row);
    json_end(json);
    json_end(json);
}

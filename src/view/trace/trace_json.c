#include "view/trace/trace_view.h"

#include "view/cells.h"

static void put_field(struct json *json, const char *name, const char *const *taken,
                      struct value value)
{
    value_write_json(
        &(struct json){.out = field_start_json(json, name, taken), .style = json->style}, NULL,
        value);
}

static void put_paths(struct json *json, const struct hit *hit)
{
    if (!hit_type_field(hit->type, "path"))
        json_string(json, "path", hit->path);
    for (size_t i = 0; hit->descriptor_paths && i < hit->type->fields.count - 2; i++) {
        if (!hit->descriptor_paths[i] || hit->descriptor_paths[i] == hit->path)
            continue;
        AUTO_FREE char *key = xasprintf("%s_path", hit->type->fields.items[i].name);
        json_string(json, key, hit->descriptor_paths[i]);
    }
}

static void put_hit(struct query *query, const struct hit *hit)
{
    static const char *const taken[] = {"time", "event", "comm",  "pid",      "tid", "cpu",
                                        "sym",  "dso",   "stack", "duration", NULL};
    const struct hit_type *type = hit->type;
    const struct {
        const char *name;
        enum key_kind kind;
        bool shown;
    } keys[] = {
        {"event", KEY_EVENT, true},
        {"comm", KEY_COMM, true},
        {"pid", KEY_PID, true},
        {"tid", KEY_TID, true},
        {"cpu", KEY_CPU, true},
        {"duration", KEY_DURATION, type->shape >= HIT_CALL},
        {"sym", KEY_SYM, type->shape == HIT_SAMPLE},
        {"dso", KEY_DSO, type->shape == HIT_SAMPLE},
    };
    struct json json = {.out = &query->out, .style = JSON_SPACED};
    json_object(&json, NULL);
    json_unsigned(&json, "time", hit->time);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].shown)
            value_write_json(&json, keys[i].name,
                             key_read_common(&query->reader, keys[i].kind, hit));
    for (size_t i = 0; i < type->fields.count; i++)
        put_field(&json, type->fields.items[i].name, taken, hit->values[i]);
    if (type->has_path)
        put_paths(&json, hit);
    if (query->has_stacks)
        value_write_json(&json, "stack", key_read_common(&query->reader, KEY_STACK, hit));
    json_end(&json);
    out_char(json.out, '\n');
}

static void put_spread(struct json *json, const struct histogram *spread)
{
    for (int i = 0; i < HISTOGRAM_FIGURE_COUNT; i++) {
        struct out *out = json_item(json, histogram_figure_names[i]);
        if (spread->count)
            out_wide_number(out, histogram_figure(spread, i));
        else
            out_string(out, "null");
    }
    AUTO_VEC histogram_bar_vec bars = {0};
    histogram_bars(spread, &bars);
    json_array(json, "histogram");
    VEC_FOREACH (bar, &bars) {
        json_object(json, NULL);
        out_wide_number(json_item(json, "min"), bar->min);
        out_wide_number(json_item(json, "max"), bar->max);
        json_unsigned(json, "count", bar->count);
        json_end(json);
    }
    json_end(json);
}

static void put_row(struct json *json, const struct summary_query *query,
                    const struct summary_row *row)
{
    static const char *const taken[] = {"count", "sum", "min",    "mean",      "p50", "p90",
                                        "p99",   "max", "errors", "histogram", NULL};
    const char *packed = row->keys;
    json_object(json, NULL);
    VEC_FOREACH (key, &query->keys)
        put_field(json, key->name, taken, value_unpack(&packed));
    json_unsigned(json, "count", row->count);
    if (query->per_thread)
        json_unsigned(json, "errors", row->errors);
    if (query->sum.name || query->per_thread)
        out_wide_number(json_item(json, "sum"), query->per_thread ? row->spread->sum : row->sum);
    if (row->spread)
        put_spread(json, row->spread);
    json_end(json);
}

static void put_summary(struct query *query, uint64_t lost, uint64_t time)
{
    struct json json = {.out = &query->out, .style = JSON_SPACED};
    json_object(&json, NULL);
    json_array(&json, "rows");
    size_t count = query->summary.rows.count, limit = query->options->limit;
    size_t shown = limit ? MIN(count, limit) : count;
    for (size_t i = 0; i < shown; i++)
        put_row(&json, &query->summary.query, &query->summary.rows.items[i]);
    json_end(&json);
    if (shown < count)
        json_unsigned(&json, "more_rows", count - shown);
    if (query->times_calls) {
        json_unsigned(&json, "unfinished", query->untimed.unfinished);
        json_unsigned(&json, "unpaired", query->untimed.unpaired + query->untimed.doubtful);
    }
    json_unsigned(&json, "lost", lost);
    if (time)
        json_unsigned(&json, "time", time);
    json_end(&json);
    out_char(json.out, '\n');
}

const struct query_view trace_json_view = {put_hit, put_summary};

#include "view/page/html_comparison.h"

/* The page's number for the event of each run, or -1 if it has no samples. */
static void write_runs(struct json *json, const char *key, const uint32_t *events,
                       struct comparison_side side, const struct html_pack *pack)
{
    json_array(json, key);
    for (size_t run = side.first; run < side.first + side.runs; run++) {
        int64_t number = (int64_t)pack->events.count - 1;
        while (number >= 0 && pack->events.items[number] != events[run])
            number--;
        json_signed(json, NULL, number);
    }
    json_end(json);
}

/* The square of the sampling noise that each unit of a side's cost brings. */
static void write_noise(struct json *json, const struct comparison *comparison, size_t side)
{
    struct side_cost cost = comparison_cost(comparison, NULL, side);
    double errors = comparison->method.noise_errors;
    json_printf(json, NULL, "%.3f", errors * errors * cost.variance / MAX(cost.mean, 1));
}

static void write_real_changes(struct json *json, const struct profile *profile,
                               const uint32_t *events, const comparison_side_vec *sides,
                               double noise_errors, const struct html_pack *pack)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC sort_key_vec keys = {0};
    AUTO_PTR(error_free) struct error *error = sort_keys_parse("symbol", false, &arena, &keys);
    BUG_UNLESS(!error);
    AUTO(comparison_deinit) struct comparison comparison;
    comparison_init(
        &comparison, profile, &keys, events, sides,
        &(struct comparison_method){.measure = MEASURE_RATIO, .noise_errors = noise_errors});
    json_array(json, "noise");
    write_noise(json, &comparison, 0);
    write_noise(json, &comparison, sides->count - 1);
    json_end(json);
    json_array(json, "beyondNoise");
    VEC_FOREACH (row, &comparison.table->rows) {
        if (!comparison_change(&comparison, row, sides->count - 1).within_noise)
            json_unsigned(json, NULL, map_get(&pack->function_numbers, row->subject.function->id));
    }
    json_end(json);
}

void html_comparison_write(struct json *json, const struct profile *profile,
                           const comparison_side_vec *sides, double noise_errors,
                           const struct html_pack *pack)
{
    AUTO_FREE uint32_t *events = NEW_ARRAY(uint32_t, profile->inputs.count);
    json_array(json, "comparisons");
    VEC_FOREACH (event, &profile->events) {
        if (event->input || !event->samples ||
            !comparison_match_events(profile, (uint32_t)(event - profile->events.items), events))
            continue;
        json_object(json, NULL);
        json_string(json, "name", event->name);
        json_bool(json, "isTime", event->in_nanoseconds);
        write_runs(json, "oldRuns", events, sides->items[0], pack);
        write_runs(json, "runs", events, VEC_LAST(sides), pack);
        write_real_changes(json, profile, events, sides, noise_errors, pack);
        json_end(json);
    }
    json_end(json);
}

#include "profile/ratio.h"

#include "base/intern.h"
#include "base/out.h"
#include "base/text.h"

#include <math.h>

/* Event names can hold slashes, so each one is tried as the divider. */
static struct error *add_wanted(const struct profile *profile, const char *text, ratio_vec *ratios)
{
    for (const char *slash = strchr(text, '/'); slash; slash = strchr(slash + 1, '/')) {
        struct event_ratio ratio = {
            .name = text,
            .metric = metric_at(METRIC_QUOTIENT),
            .numerator = profile_find_event(profile, text, (size_t)(slash - text)),
            .denominator = profile_find_event(profile, slash + 1, strlen(slash + 1))};
        if (ratio.numerator != NO_ID && ratio.denominator != NO_ID) {
            VEC_PUSH(ratios, ratio);
            return NULL;
        }
    }
    AUTO(out_deinit) struct out names = {0};
    VEC_FOREACH (event, &profile->events)
        out_printf(&names, "%s%s", names.length ? ", " : "", event->name);
    return error_hint(error_usage("--ratio '%s' is not A/B for two recorded events", text),
                      "the recording has: %s", out_peek(&names));
}

/* The upper half of `config` is the PMU on a hybrid CPU. */
static bool measure_alike(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
    return a->config >> 32 == b->config >> 32 && a->exclude_user == b->exclude_user &&
           a->exclude_kernel == b->exclude_kernel;
}

static bool is_input(const struct perf_event_attr *attr, struct metric_input input)
{
    return attr->type == input.type && (uint32_t)attr->config == input.config;
}

static void add_if_well_known(const struct profile *profile, uint32_t top, uint32_t bottom,
                              ratio_vec *ratios)
{
    const struct perf_event_attr *a = &profile->events.items[top].recorded->attr.base;
    const struct perf_event_attr *b = &profile->events.items[bottom].recorded->attr.base;
    VEC_FOREACH (ratio, ratios)
        if (ratio->numerator == top && ratio->denominator == bottom)
            return;
    const struct metric *metric;
    for (size_t i = METRIC_FIRST_NAMED; (metric = metric_at(i)); i++)
        if (metric->column && is_input(a, metric->inputs[0]) && is_input(b, metric->inputs[1]) &&
            measure_alike(a, b))
            VEC_PUSH(ratios, (struct event_ratio){.name = metric->column,
                                                  .metric = metric,
                                                  .numerator = top,
                                                  .denominator = bottom});
}

struct error *ratios_choose(const struct profile *profile, const string_vec *wanted, bool one_group,
                            ratio_vec *ratios)
{
    VEC_FOREACH (text, wanted)
        TRY(add_wanted(profile, *text, ratios));
    for (uint32_t top = 0; top < profile->events.count; top++)
        for (uint32_t bottom = 0; bottom < profile->events.count; bottom++)
            if (one_group ||
                profile->events.items[top].leader == profile->events.items[bottom].leader)
                add_if_well_known(profile, top, bottom, ratios);
    return NULL;
}

struct ratio_value ratio_of(const struct event_ratio *ratio, uint64_t numerator_weight,
                            uint64_t numerator_samples, uint64_t denominator_weight,
                            uint64_t denominator_samples)
{
    struct ratio_value result;
    const double weights[] = {(double)numerator_weight, (double)denominator_weight};
    result.value = formula_evaluate(&ratio->metric->compiled, weights);
    result.known = !isnan(result.value);
    result.uncertain =
        result.known && MIN(numerator_samples, denominator_samples) < RATIO_ENOUGH_SAMPLES;
    return result;
}

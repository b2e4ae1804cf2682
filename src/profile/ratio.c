#include "profile/ratio.h"

#include "base/intern.h"
#include "base/out.h"
#include "base/text.h"

#include <math.h>

static struct event_ratio ratio_of_two(const char *name, const struct metric *metric, uint32_t top,
                                       uint32_t bottom)
{
    return (struct event_ratio){.name = name,
                                .formula = &metric->compiled,
                                .events = {top, bottom},
                                .scale = 1,
                                .percent = metric->percent};
}

/* Event names can hold slashes, so each one is tried as the divider. */
static struct error *add_wanted(const struct profile *profile, const char *text, ratio_vec *ratios)
{
    for (const char *slash = strchr(text, '/'); slash; slash = strchr(slash + 1, '/')) {
        uint32_t top = profile_find_event(profile, text, (size_t)(slash - text));
        uint32_t bottom = profile_find_event(profile, slash + 1, strlen(slash + 1));
        if (top != NO_ID && bottom != NO_ID) {
            VEC_PUSH(ratios, ratio_of_two(text, metric_at(METRIC_QUOTIENT), top, bottom));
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
        if (ratio->formula->input_count == 2 && ratio->events[0] == top &&
            ratio->events[1] == bottom)
            return;
    const struct metric *metric;
    for (size_t i = METRIC_FIRST_NAMED; (metric = metric_at(i)); i++)
        if (metric->column && is_input(a, metric->inputs[0]) && is_input(b, metric->inputs[1]) &&
            measure_alike(a, b))
            VEC_PUSH(ratios, ratio_of_two(metric->column, metric, top, bottom));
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

bool ratio_is_within(const struct event_ratio *ratio, uint32_t first, uint32_t count)
{
    for (size_t i = 0; i < ratio->formula->input_count; i++)
        if (ratio->events[i] - first >= count)
            return false;
    return true;
}

struct ratio_value ratio_of(const struct event_ratio *ratio, const struct ratio_input *inputs)
{
    double weights[RATIO_MOST_EVENTS];
    uint64_t fewest = UINT64_MAX, most = 0;
    for (size_t i = 0; i < ratio->formula->input_count; i++) {
        weights[i] = (double)inputs[i].weight;
        fewest = MIN(fewest, inputs[i].samples);
        most = MAX(most, inputs[i].samples);
    }
    double value = most ? ratio->scale * formula_evaluate(ratio->formula, weights) : NAN;
    /* An event that was read with each sample and did not move has been measured all the same. */
    bool few = (ratio->read_together ? most : fewest) < RATIO_ENOUGH_SAMPLES;
    return (struct ratio_value){
        .value = value, .known = !isnan(value), .uncertain = !isnan(value) && few};
}

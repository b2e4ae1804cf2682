#include "profile/metrics/sampled_metrics.h"

#include "base/out.h"
#include "base/text.h"
#include "event/generic.h"
#include "perfdata/core_kinds.h"

void sampled_metrics_deinit(struct sampled_metrics *metrics)
{
    metric_library_deinit(&metrics->library);
}

static const char *input_word(const struct sampled_metrics *metrics,
                              const struct vendor_metric *metric, size_t input)
{
    return metrics->library.events.items[metric->value.inputs[input]];
}

/* Returns the first input that is missing, or NULL. Events that all leave out the kernel will do.
 */
static const char *find_events(const struct sampled_metrics *metrics,
                               const struct vendor_metric *metric, const char *core,
                               uint32_t leader, struct event_ratio *ratio)
{
    size_t most_found = 0;
    for (int user_only = 0; user_only < 2; user_only++) {
        struct event_search search = {.core = core, .leader = leader, .user_only = user_only};
        size_t found = 0;
        while (found < metric->value.input_count &&
               (ratio->events[found] = recorded_event_for(
                    metrics->machine.profile, input_word(metrics, metric, found), search)) != NO_ID)
            found++;
        if (found == metric->value.input_count)
            return NULL;
        most_found = MAX(most_found, found);
    }
    return input_word(metrics, metric, most_found);
}

static struct error *check_sampleable(struct sampled_metrics *metrics, struct vendor_metric *metric)
{
    TRY(metric_compile(&metrics->library, metric));
    if (metric->value.input_count > RATIO_MOST_EVENTS || !metric->value.input_count)
        return error_new("%s reads %zu events: expected from 1 to %d", metric->title,
                         metric->value.input_count, RATIO_MOST_EVENTS);
    for (size_t i = 0; i < metric->value.input_count; i++) {
        const char *word = input_word(metrics, metric, i);
        const struct generic_event *generic = generic_event_named(word);
        if (generic && generic->tool)
            return error_new("%s needs %s, which only a whole run has; use 'sonde stat -M'",
                             metric->title, word);
        if (*word == '#')
            return error_new("%s needs %s, which the recording does not give", metric->title, word);
    }
    return NULL;
}

static struct error *not_recorded(const struct sampled_metrics *metrics,
                                  const struct vendor_metric *metric, const char *missing)
{
    AUTO(out_deinit) struct out events = {0};
    if (metric->core)
        out_printf(&events, "%s/cycles/", metric->core);
    else
        out_string(&events, "cycles");
    for (size_t i = 0; i < metric->value.input_count; i++) {
        const char *word = input_word(metrics, metric, i);
        if (word_means_cycles(word))
            continue;
        if (metric->core && !strpbrk(word, ":/"))
            out_printf(&events, ",%s/%s/", metric->core, word);
        else
            out_printf(&events, ",%s", word);
    }
    return error_hint(error_new("%s needs '%s', which was not recorded", metric->title, missing),
                      "record its events with -e '{%s}:S'", out_peek(&events));
}

/* Events of one group are the best, since they count over the same time. */
static struct error *add_ratio(struct sampled_metrics *metrics, const struct vendor_metric *metric,
                               const char *core, ratio_vec *ratios)
{
    const struct table_entry *entry = &metric->table.entry;
    const struct profile *profile = metrics->machine.profile;
    struct event_ratio ratio = {
        .name = core ? arena_printf(&metrics->library.arena, "%s [%s]", entry->name, core)
                     : entry->name,
        .formula = &metric->value,
        .percent = metric_is_percentage(metric),
        .scale = metric_is_percentage(metric) ? entry->scale / 100 : entry->scale};
    for (uint32_t leader = 0; leader < profile->events.count; leader++) {
        const struct profile_event *event = &profile->events.items[leader];
        if (event->leader == leader && !find_events(metrics, metric, core, leader, &ratio)) {
            ratio.read_together = event->recorded->attr.base.sample_type & PERF_SAMPLE_READ;
            VEC_PUSH(ratios, ratio);
            return NULL;
        }
    }
    const char *missing = find_events(metrics, metric, core, NO_ID, &ratio);
    if (missing)
        return not_recorded(metrics, metric, missing);
    VEC_PUSH(ratios, ratio);
    return NULL;
}

/* On a hybrid CPU, a metric that belongs to no kind of core gets a column for each. */
static struct error *add_metric(struct sampled_metrics *metrics, struct vendor_metric *metric,
                                ratio_vec *ratios)
{
    TRY(check_sampleable(metrics, metric));
    AUTO(map_deinit) struct map seen = {0};
    AUTO_PTR(error_free) struct error *refusal = NULL;
    size_t before = ratios->count;
    VEC_FOREACH (event, &metrics->machine.profile->events) {
        if (metric->core || !event_name_has_core_kind(event->name))
            continue;
        const char *core =
            arena_copy(&metrics->library.arena, event->name, strcspn(event->name, "/"));
        if (!(*map_at(&seen, hash_text(core)))++)
            refusal = error_first(refusal, add_ratio(metrics, metric, core, ratios));
    }
    if (!seen.count)
        return add_ratio(metrics, metric, metric->core, ratios);
    return ratios->count > before ? NULL : STEAL(refusal);
}

static struct error *add_word(struct sampled_metrics *metrics, const char *word,
                              vendor_metric_vec *chosen, ratio_vec *ratios)
{
    size_t first = chosen->count, refused = 0;
    TRY(metrics_choose(&metrics->library, word, chosen));
    AUTO_PTR(error_free) struct error *refusal = NULL;
    for (size_t i = first; i < chosen->count; i++) {
        struct error *error = add_metric(metrics, chosen->items[i], ratios);
        if (!error && chosen->items[i]->lacks_latency)
            notice("%s " LACKS_LATENCY, chosen->items[i]->title);
        refused += error != NULL;
        refusal = error_first(refusal, error);
    }
    if (refused == chosen->count - first)
        return STEAL(refusal);
    if (refused)
        notice("left out %zu of the metrics of %s; the first: %s", refused, word, refusal->message);
    return NULL;
}

struct error *sampled_metrics_choose(struct sampled_metrics *metrics, const struct profile *profile,
                                     const string_vec *names, ratio_vec *ratios)
{
    if (!names->count)
        return NULL;
    static const char styles[] = "for the style of instructions, -M takes att or intel";
    metrics->machine.profile = profile;
    TRY(error_hint(recorded_machine_library(&metrics->machine, &metrics->library), styles));
    AUTO_VEC string_vec words = {0};
    AUTO_VEC vendor_metric_vec chosen = {0};
    TRY(metric_words(&metrics->library, names, &words));
    VEC_FOREACH (word, &words) {
        struct error *error = add_word(metrics, *word, &chosen, ratios);
        TRY(error && error->usage ? error_hint(error, styles) : error);
    }
    return NULL;
}

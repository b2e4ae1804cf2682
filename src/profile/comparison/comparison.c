#include "profile/comparison/comparison.h"

#include "base/intern.h"
#include "base/text.h"
#include "capture/sampling_plan.h"
#include "profile/wait_sites.h"

#include <math.h>
#include <strings.h>

struct error *comparison_measure_parse(void *field, const char *text)
{
    static const char *const names[] = {"delta-abs", "delta", "ratio", "growth"};
    struct comparison_method *method = field;
    method->measure_given = true;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(text, names[i]) == 0) {
            method->measure = (enum comparison_measure)i;
            return NULL;
        }
    AUTO_FREE char *copy = xstrdup(text);
    char *second = copy, *name = strsep(&second, ":"), *first = strsep(&second, ",");
    if (strcasecmp(name, "wdiff") != 0 || !second ||
        !parse_double(first, &method->baseline_factor) ||
        !parse_double(second, &method->other_factor))
        return error_usage(
            "'%s' is not supported; expected delta, delta-abs, ratio, growth or wdiff:A,B", text);
    method->measure = MEASURE_WEIGHTED;
    return NULL;
}

enum side {
    IN_BASELINE = 1,
    IN_OTHER = 2
};

struct sighting {
    const struct code_location *location;
    uint8_t sides;
};
typedef VEC(struct sighting) sighting_vec;

/* The sampled places, and those of the callers if the stacks keep them. */
static void list_sightings(const struct profile *profile, size_t baseline_runs,
                           sighting_vec *sightings)
{
    AUTO_FREE uint8_t *stack_sides = NEW_ARRAY(uint8_t, profile->stacks.count + 1);
    VEC_FOREACH (entry, &profile->entries) {
        bool baseline = profile->events.items[entry->key.event].input < baseline_runs;
        uint8_t side = baseline ? IN_BASELINE : IN_OTHER;
        VEC_PUSH(sightings, (struct sighting){entry->key.leaf, side});
        stack_sides[entry->key.stack] |= side;
    }
    for (size_t i = profile->stacks.count; i-- > EMPTY_STACK + 1;) {
        const struct profile_stack *stack = &profile->stacks.items[i];
        const struct code_location *location = profile->frames.items[stack->frame].location;
        stack_sides[stack->caller] |= stack_sides[i];
        if (location && stack_sides[i])
            VEC_PUSH(sightings, (struct sighting){location, stack_sides[i]});
    }
}

void comparison_pair_binaries(struct profile *profile, size_t baseline_runs,
                              renaming_vec *renamings)
{
    AUTO_VEC sighting_vec sightings = {0};
    list_sightings(profile, baseline_runs, &sightings);
    AUTO(map_deinit) struct map sides = {0};
    VEC_FOREACH (seen, &sightings) {
        *map_at(&sides, hash_text(binary_stable_name(seen->location->binary))) |= seen->sides;
        if (seen->sides & IN_BASELINE)
            location_function(profile->locations, seen->location);
    }

    /* A function belongs to the binary in which it was first seen: now the baseline's, if it is
     * there. */
    VEC_FOREACH (seen, &sightings) {
        const char *name = binary_stable_name(seen->location->binary);
        const char *earlier =
            binary_stable_name(location_function(profile->locations, seen->location)->binary);
        if (map_get(&sides, hash_text(name)) == IN_OTHER &&
            map_get(&sides, hash_text(earlier)) == IN_BASELINE &&
            !map_get(&profile->renamed_binaries, hash_text(name))) {
            map_set_pointer(&profile->renamed_binaries, hash_text(name), earlier);
            VEC_PUSH(renamings, (struct binary_renaming){name, earlier});
        }
    }
}

static bool events_are_alike(const struct profile_event *a, const struct profile_event *b)
{
    const struct perf_event_attr *x = &a->recorded->attr.base, *y = &b->recorded->attr.base;
    /* The numbers of tracepoints and of other PMUs change from boot to boot. */
    bool fixed = x->type < PERF_TYPE_MAX && x->type != PERF_TYPE_TRACEPOINT;
    /* Shares of time that includes waiting say nothing about shares of CPU time. */
    if (!text_after(a->name, WALL_CLOCK_NAME) != !text_after(b->name, WALL_CLOCK_NAME))
        return false;
    uint64_t mask = attr_is_generic_hardware(x) ? UINT32_MAX : UINT64_MAX;
    return text_equals(a->name, b->name) || (a->in_nanoseconds && b->in_nanoseconds) ||
           (fixed && x->type == y->type && !((x->config ^ y->config) & mask));
}

bool comparison_match_events(const struct profile *profile, uint32_t event, uint32_t *events)
{
    const struct profile_event *baseline = &profile->events.items[event];
    memset(events, 0xff, profile->inputs.count * sizeof *events);
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const struct profile_event *other = &profile->events.items[i];
        if (events_are_alike(baseline, other) &&
            (events[other->input] == NO_ID || text_equals(baseline->name, other->name)))
            events[other->input] = i;
    }
    events[baseline->input] = event;
    for (size_t i = 0; i < profile->inputs.count; i++)
        if (events[i] == NO_ID)
            return false;
    return true;
}

const struct profile_event *comparison_event(const struct comparison *comparison, size_t input)
{
    const struct profile_table *table = comparison->table;
    return &table->profile->events.items[table->query.events[input]];
}

/* The variance of a weight that is a sum of periods which came at random. Waits are measured, and a
 * period of 1 leaves nothing to chance. */
static double variance_of(const struct comparison *comparison, const struct table_row *row,
                          size_t input, uint64_t weight)
{
    const struct profile_event *event = comparison_event(comparison, input);
    const struct code_function *function = row ? row->subject.function : NULL;
    if (event->waits && function && function_wait_kind(function) != WAIT_KIND_COUNT)
        return 0;
    uint64_t sampled = event->weight - event->wait_weight;
    double period = (double)sampled / (double)MAX(event->samples - event->waits, 1);
    if (row && row->costs[input].samples && !event->waits && !comparison->method.children)
        period = (double)weight / (double)row->costs[input].samples;
    period *= period_unevenness(event->periods);
    return MAX(period - 1, 0) * MAX((double)MIN(weight, sampled), period);
}

static struct side_cost cost_over_runs(const struct comparison *comparison,
                                       const struct table_row *row, size_t side, bool as_share)
{
    const struct profile_table *table = comparison->table;
    struct comparison_side inputs = comparison->sides->items[side];
    struct side_cost cost = {0};
    for (size_t i = inputs.first; i < inputs.first + inputs.runs; i++) {
        uint64_t weight = row ? table_weight(table, row, i) : comparison->selected[i];
        double unit = as_share ? (double)MAX(table->totals[i].self, 1) / 100 : 1;
        side_cost_add(&cost, (double)weight / unit,
                      variance_of(comparison, row, i, weight) / (unit * unit));
    }
    return cost;
}

struct side_cost comparison_cost(const struct comparison *comparison, const struct table_row *row,
                                 size_t side)
{
    return cost_over_runs(comparison, row, side, false);
}

double comparison_share(const struct comparison *comparison, const struct table_row *row,
                        size_t side)
{
    return cost_over_runs(comparison, row, side, true).mean;
}

static struct table_cost total_of(const struct comparison *comparison, size_t side)
{
    struct comparison_side inputs = comparison->sides->items[side];
    struct table_cost total = {0};
    for (size_t i = inputs.first; i < inputs.first + inputs.runs; i++) {
        total.self += comparison->table->totals[i].self;
        total.samples += comparison->table->totals[i].samples;
    }
    return total;
}

double comparison_whole(const struct comparison *comparison, size_t side)
{
    return (double)total_of(comparison, side).self / (double)comparison->sides->items[side].runs;
}

struct confidence comparison_confidence(const struct comparison *comparison, size_t side,
                                        double errors)
{
    return confidence_of(errors,
                         comparison->sides->items[0].runs + comparison->sides->items[side].runs);
}

/* As many samples of equal periods as would tell as much. */
static double effective_samples(const struct comparison *comparison, size_t side)
{
    const struct profile_event *event =
        comparison_event(comparison, comparison->sides->items[side].first);
    return (double)MAX(total_of(comparison, side).samples, 1) / period_unevenness(event->periods);
}

/* The standard error of a difference of two shares of all samples. */
static double error_of_shares(const struct comparison *comparison, size_t side, double a, double b)
{
    double count_a = effective_samples(comparison, 0),
           count_b = effective_samples(comparison, side);
    double pooled = (a * count_a + b * count_b) / (count_a + count_b);
    return sqrt(MAX(pooled * (100 - pooled), 0) * (1 / count_a + 1 / count_b));
}

static struct row_change change_by(const struct comparison *comparison,
                                   const struct comparison_method *method,
                                   const struct table_row *row, size_t side)
{
    bool of_shares = method->measure == MEASURE_DELTA || method->measure == MEASURE_DELTA_ABS;
    struct side_cost a = cost_over_runs(comparison, row, 0, of_shares),
                     b = cost_over_runs(comparison, row, side, of_shares);
    struct row_change change = {.defined = a.mean || b.mean, .is_new = !a.mean && b.mean};
    if (method->measure == MEASURE_WEIGHTED) {
        a = side_cost_times(a, method->baseline_factor);
        b = side_cost_times(b, method->other_factor);
    }
    struct cost_noise noise = cost_noise_between(a, b);
    if (of_shares && !comparison_event(comparison, 0)->waits &&
        !comparison_event(comparison, comparison->sides->items[side].first)->waits)
        noise.sampling = error_of_shares(comparison, side, a.mean, b.mean);
    change.value = b.mean - a.mean;
    change.within_noise = fabs(change.value) <= cost_noise_margin(noise, comparison->marking[side]);
    if (method->measure == MEASURE_RATIO) {
        change.defined = a.mean;
        change.value = a.mean ? b.mean / a.mean : 0;
    } else if (method->measure == MEASURE_GROWTH) {
        double whole = comparison_whole(comparison, 0);
        change.defined &= whole > 0;
        change.value = whole ? 100 * change.value / whole : 0;
    }
    return change;
}

struct row_change comparison_change(const struct comparison *comparison,
                                    const struct table_row *row, size_t side)
{
    return change_by(comparison, &comparison->method, row, side);
}

struct row_change comparison_total_growth(const struct comparison *comparison, size_t side)
{
    return change_by(comparison, &(struct comparison_method){.measure = MEASURE_GROWTH}, NULL,
                     side);
}

struct ranked_row {
    const struct table_row *row;
    double rank;
};

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked_row *a = left, *b = right;
    int order = COMPARE(b->rank, a->rank);
    return order ? order : COMPARE(a->row, b->row);
}

static double rank_of(const struct comparison *comparison, const struct table_row *row)
{
    size_t side = (size_t)comparison->method.order;
    if (!side)
        return comparison_share(comparison, row, 0);
    struct row_change change = comparison_change(comparison, row, side);
    if (!change.defined)
        return -INFINITY;
    enum comparison_measure measure = comparison->method.measure;
    return measure == MEASURE_DELTA_ABS || measure == MEASURE_GROWTH ? fabs(change.value)
                                                                     : change.value;
}

static bool is_shown(const struct comparison *comparison, const struct table_row *row)
{
    if (comparison->method.baseline_only && !comparison_share(comparison, row, 0))
        return false;
    for (size_t side = 0; side < comparison->sides->count; side++)
        if (comparison_share(comparison, row, side) >= comparison->method.percent_limit)
            return true;
    return false;
}

static void choose_rows(struct comparison *comparison)
{
    AUTO_FREE struct ranked_row *ranked =
        NEW_ARRAY(struct ranked_row, comparison->table->rows.count);
    size_t count = 0;
    VEC_FOREACH (row, &comparison->table->rows)
        if (is_shown(comparison, row))
            ranked[count++] = (struct ranked_row){row, rank_of(comparison, row)};
    qsort(ranked, count, sizeof *ranked, compare_ranks);
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&comparison->rows, ranked[i].row);
}

void comparison_init(struct comparison *comparison, const struct profile *profile,
                     const sort_key_vec *keys, const uint32_t *events,
                     const comparison_side_vec *sides, const struct comparison_method *method)
{
    struct table_query query = {.keys = keys->items,
                                .key_count = keys->count,
                                .events = events,
                                .event_count = profile->inputs.count,
                                .children = method->children,
                                .filter = profile->options.filter,
                                .relative = method->relative};
    *comparison = (struct comparison){.table = table_create(profile, &query),
                                      .sides = sides,
                                      .method = *method,
                                      .selected = NEW_ARRAY(uint64_t, query.event_count),
                                      .marking = NEW_ARRAY(struct confidence, sides->count)};
    for (size_t side = 1; side < sides->count; side++)
        comparison->marking[side] = comparison_confidence(comparison, side, method->noise_errors);
    VEC_FOREACH (row, &comparison->table->rows)
        for (size_t i = 0; i < query.event_count; i++)
            comparison->selected[i] += row->costs[i].self;
    choose_rows(comparison);
}

void comparison_deinit(struct comparison *comparison)
{
    table_destroy(comparison->table);
    VEC_FREE(&comparison->rows);
    free(comparison->selected);
    free(comparison->marking);
}

void comparison_merge_runs(struct profile *profile, const uint32_t *events,
                           const comparison_side_vec *sides)
{
    AUTO(map_deinit) struct map merged_into = {0};
    VEC_FOREACH (side, sides) {
        struct profile_event *first = &profile->events.items[events[side->first]];
        for (size_t i = side->first + 1; i < side->first + side->runs; i++) {
            struct profile_event *other = &profile->events.items[events[i]];
            *map_at(&merged_into, events[i]) = events[side->first] + 1;
            first->samples += other->samples;
            first->weight += other->weight;
            other->samples = other->weight = 0;
        }
    }
    VEC_FOREACH (entry, &profile->entries) {
        uint64_t into = map_get(&merged_into, entry->key.event);
        entry->key.event = into ? (uint32_t)into - 1 : entry->key.event;
    }
}

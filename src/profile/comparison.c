#include "profile/comparison.h"

#include "base/intern.h"
#include "base/text.h"
#include "capture/sampling_plan.h"
#include "profile/wait_sites.h"

#include <math.h>
#include <strings.h>

/* A profile has hundreds of rows, so the usual two standard errors would flag several by chance. */
static const double NOISE_ERRORS = 3;

struct error *comparison_measure_parse(void *field, const char *text)
{
    static const char *const names[] = {"delta-abs", "delta", "ratio"};
    struct comparison_method *method = field;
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
        return error_usage("'%s' is not supported; expected delta, delta-abs, ratio or wdiff:A,B",
                           text);
    method->measure = MEASURE_WEIGHTED;
    return NULL;
}

enum side {
    IN_BASELINE = 1,
    IN_OTHER = 2
};

void comparison_pair_binaries(struct profile *profile, renaming_vec *renamings)
{
    AUTO(map_deinit) struct map sides = {0};
    VEC_FOREACH (entry, &profile->entries) {
        bool baseline = profile->events.items[entry->key.event].input == 0;
        *map_at(&sides, hash_text(binary_stable_name(entry->key.leaf->binary))) |=
            baseline ? IN_BASELINE : IN_OTHER;
        if (baseline)
            location_function(profile->locations, entry->key.leaf);
    }

    /* A function belongs to the binary in which it was first seen: now the baseline's, if it is
     * there. */
    VEC_FOREACH (entry, &profile->entries) {
        const char *name = binary_stable_name(entry->key.leaf->binary);
        const char *earlier =
            binary_stable_name(location_function(profile->locations, entry->key.leaf)->binary);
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
    events[0] = event;
    for (size_t i = 0; i < profile->inputs.count; i++)
        if (events[i] == NO_ID)
            return false;
    return true;
}

static const struct profile_event *event_of(const struct comparison *comparison, size_t input)
{
    const struct profile_table *table = comparison->table;
    return &table->profile->events.items[table->query.events[input]];
}

/* The variance of a row's weight: a sum of equal periods that came at random. Waits are measured.
 */
static double variance_of(const struct comparison *comparison, const struct table_row *row,
                          size_t input)
{
    const struct table_cost *cost = &row->costs[input];
    const struct profile_event *event = event_of(comparison, input);
    if (event->waits) {
        const struct code_function *function = row->subject.function;
        uint64_t sampled = event->weight - event->wait_weight;
        double period = (double)sampled / (double)MAX(event->samples - event->waits, 1);
        bool is_wait = function && function_wait_kind(function) != WAIT_KIND_COUNT;
        return is_wait ? 0 : period * MAX((double)MIN(cost->self, sampled), period);
    }
    const struct table_cost *known = cost->samples ? cost : &comparison->table->totals[input];
    double period = (double)known->self / (double)MAX(known->samples, 1);
    return period * period * (double)MAX(cost->samples, 1);
}

static double share_variance_of(const struct comparison *comparison, const struct table_row *row,
                                size_t input)
{
    double point = (double)MAX(comparison->table->totals[input].self, 1) / 100;
    return variance_of(comparison, row, input) / (point * point);
}

struct row_change comparison_change(const struct comparison *comparison,
                                    const struct table_row *row, size_t input)
{
    const struct comparison_method *method = &comparison->method;
    const struct table_cost *a = &row->costs[0], *b = &row->costs[input];
    const struct table_cost *all_a = &comparison->table->totals[0];
    const struct table_cost *all_b = &comparison->table->totals[input];
    struct row_change change = {.defined = a->samples || b->samples};
    double difference, variance;
    if (method->measure == MEASURE_DELTA || method->measure == MEASURE_DELTA_ABS) {
        double share_a = percent_of(a->self, all_a->self),
               share_b = percent_of(b->self, all_b->self);
        double count_a = (double)MAX(all_a->samples, 1), count_b = (double)MAX(all_b->samples, 1);
        double pooled = (share_a * count_a + share_b * count_b) / (count_a + count_b);
        change.value = difference = share_b - share_a;
        variance = pooled * (100 - pooled) * (1 / count_a + 1 / count_b);
        if (event_of(comparison, 0)->waits || event_of(comparison, input)->waits)
            variance =
                share_variance_of(comparison, row, 0) + share_variance_of(comparison, row, input);
    } else {
        bool ratio = method->measure == MEASURE_RATIO;
        double x = ratio ? 1 : method->baseline_factor, y = ratio ? 1 : method->other_factor;
        difference = y * (double)b->self - x * (double)a->self;
        variance =
            x * x * variance_of(comparison, row, 0) + y * y * variance_of(comparison, row, input);
        change.defined &= !ratio || a->self;
        change.value = ratio ? percent_of(b->self, a->self) / 100 : difference;
    }
    change.within_noise = fabs(difference) <= NOISE_ERRORS * sqrt(MAX(variance, 0));
    return change;
}

double comparison_growth(const struct comparison *comparison, const struct table_row *row,
                         size_t input)
{
    struct comparison by_share = *comparison;
    bool ratio = comparison->method.measure == MEASURE_RATIO;
    by_share.method.measure = ratio ? MEASURE_RATIO : MEASURE_DELTA;
    struct row_change change = comparison_change(&by_share, row, input);
    if (change.within_noise)
        return 0;
    if (!change.defined)
        return INFINITY;
    return MAX(ratio ? (change.value - 1) * 100 : change.value, 0);
}

static int compare_changes(const void *left, const void *right, void *context)
{
    const struct comparison *comparison = context;
    const struct table_row *a = *(const struct table_row *const *)left;
    const struct table_row *b = *(const struct table_row *const *)right;
    struct row_change x = comparison_change(comparison, a, (size_t)comparison->method.order);
    struct row_change y = comparison_change(comparison, b, (size_t)comparison->method.order);
    int order = COMPARE(y.defined, x.defined);
    if (!order && comparison->method.measure == MEASURE_DELTA_ABS)
        order = COMPARE(fabs(y.value), fabs(x.value));
    else if (!order)
        order = COMPARE(y.value, x.value);
    return order ? order : COMPARE(a, b);
}

void comparison_init(struct comparison *comparison, const struct profile *profile,
                     const sort_key_vec *keys, const uint32_t *events,
                     const struct comparison_method *method)
{
    struct table_query query = {.keys = keys->items,
                                .key_count = keys->count,
                                .events = events,
                                .event_count = profile->inputs.count,
                                .filter = profile->options.filter,
                                .relative = method->relative};
    *comparison = (struct comparison){.table = table_create(profile, &query), .method = *method};
    VEC_FOREACH (row, &comparison->table->rows)
        if (row->costs[0].samples || !method->baseline_only)
            VEC_PUSH(&comparison->rows, row);
    if (method->order && comparison->rows.count)
        qsort_r(comparison->rows.items, comparison->rows.count, sizeof(void *), compare_changes,
                comparison);
}

void comparison_deinit(struct comparison *comparison)
{
    table_destroy(comparison->table);
    VEC_FREE(&comparison->rows);
}

#include "profile/health.h"

#include "perfdata/reader.h"
#include "profile/table.h"

#include <inttypes.h>
#include <math.h>

/* Smaller flaws do not change what a reader concludes. */
enum {
    CUT_PERCENT = 2,
    UNNAMED_PERCENT = 5,
    LEAST_FLAWED_SAMPLES = 10,
    FULL_TIME_PERCENT = 99
};

struct unnamed_finder {
    struct profile_health *health;
    struct map by_binary;
};

static bool lacks_name(const struct code_function *function)
{
    return function->kind == FUNCTION_UNNAMED || (function->symbol && function->symbol->nameless);
}

static struct unnamed_cause unnamed_cause_of(const struct code_function *function)
{
    if (function->binary)
        return binary_unnamed_cause(function->binary);
    if (function->level == LEVEL_KERNEL)
        return (struct unnamed_cause){"the recording does not say where the kernel was",
                                      "record as root, or with kernel.kptr_restrict at 0"};
    return (struct unnamed_cause){"the addresses are in no recorded mapping",
                                  "if they are callers from frame pointers, record with -g"};
}

static struct unnamed_module *module_of(struct unnamed_finder *finder,
                                        const struct code_function *function)
{
    struct profile_health *health = finder->health;
    uint64_t *id = map_at(&finder->by_binary, (uintptr_t)function->binary + function->level);
    if (!*id) {
        VEC_PUSH(&health->unnamed, (struct unnamed_module){function_binary_name(function),
                                                           unnamed_cause_of(function)});
        *id = health->unnamed.count;
    }
    return &health->unnamed.items[*id - 1];
}

static int compare_modules(const void *left, const void *right)
{
    const struct unnamed_module *a = left, *b = right;
    int order = COMPARE(b->samples, a->samples);
    order = order ? order : COMPARE(b->stack_samples, a->stack_samples);
    return order ? order : strcmp(a->name, b->name);
}

void health_sort_unnamed(struct profile_health *health)
{
    VEC_SORT(&health->unnamed, compare_modules);
}

static void find_unnamed(struct profile_health *health, const struct profile *profile)
{
    AUTO_FREE const struct code_function **innermost =
        NEW_ARRAY(const struct code_function *, profile->stacks.count);
    for (uint32_t i = 1; i < profile->stacks.count; i++) {
        const struct code_function *function = profile_stack_function(profile, i);
        innermost[i] = lacks_name(function) ? function : innermost[profile->stacks.items[i].caller];
    }
    struct unnamed_finder finder = {health};
    VEC_FOREACH (entry, &profile->entries) {
        const struct code_function *leaf = location_function(profile->locations, entry->key.leaf);
        const struct code_function *function =
            lacks_name(leaf) ? leaf : innermost[entry->key.stack];
        if (!function)
            continue;
        struct unnamed_module *module = module_of(&finder, function);
        module->samples += function == leaf ? entry->samples : 0;
        module->stack_samples += entry->samples;
    }
    map_deinit(&finder.by_binary);
    health_sort_unnamed(health);
}

static void add_event(struct profile_health *health, const struct profile *profile,
                      const struct profile_event *event)
{
    const struct perf_event_attr *attr = &event->recorded->attr.base;
    health->samples += event->samples;
    health->counts_all &= !event->samples || (!attr->freq && attr->sample_period <= 1);
    uint64_t checked = 0;
    for (size_t end = 0; end < UNWIND_END_COUNT; end++) {
        health->stacks_by_end[end] += event->stacks_by_end[end];
        checked += event->stacks_by_end[end];
    }
    if (event->has_stacks && profile->options.stacks != STACKS_NONE && event->samples > checked)
        health->unchecked_stacks += event->samples - checked;
    if (event->time_enabled &&
        percent_of(event->time_running, event->time_enabled) < FULL_TIME_PERCENT)
        VEC_PUSH(&health->multiplexed,
                 (struct multiplexed_event){event->name, (double)event->time_running /
                                                             (double)event->time_enabled});
}

void health_init(struct profile_health *health, const struct profile *profile)
{
    struct profile_totals totals = profile_totals(profile);
    *health = (struct profile_health){.lost = totals.lost,
                                      .loss_counts = totals.loss_counts,
                                      .throttles = totals.throttles,
                                      .counts_all = true};
    VEC_FOREACH (event, &profile->events)
        add_event(health, profile, event);
    VEC_FOREACH (input, &profile->inputs)
        if (input->reader && reader_caveat(input->reader))
            VEC_PUSH(&health->caveats, reader_caveat(input->reader));
    catalog_debug_faults(profile->system.catalog, &health->arena, &health->caveats);
    VEC_FOREACH (input, &profile->inputs) {
        struct cursor method = recording_feature(input->recording, FEATURE_SONDE_STACKS);
        if (cursor_left(&method))
            health->stack_method = cursor_string(&method);
    }
    if (!profile->options.no_symbols)
        find_unnamed(health, profile);
}

void health_deinit(struct profile_health *health)
{
    VEC_FREE(&health->unnamed);
    VEC_FREE(&health->multiplexed);
    VEC_FREE(&health->caveats);
    arena_deinit(&health->arena);
}

uint64_t health_checked_stacks(const struct profile_health *health)
{
    uint64_t count = 0;
    for (size_t end = 0; end < UNWIND_END_COUNT; end++)
        count += health->stacks_by_end[end];
    return count;
}

bool health_has_enough_samples(const struct profile_health *health)
{
    return health->samples >= (health->counts_all ? 1 : ENOUGH_SAMPLES);
}

double health_margin(const struct profile_health *health)
{
    if (health->counts_all && health->samples)
        return 0;
    return MIN(1.96 * 50 / sqrt((double)MAX(health->samples, 1)), 50);
}

static bool matters(uint64_t part, uint64_t whole, double least_percent)
{
    return part >= MIN(LEAST_FLAWED_SAMPLES, whole) && percent_of(part, whole) >= least_percent;
}

static const char *cut_problem(struct profile_health *health)
{
    uint64_t checked = health_checked_stacks(health), stacks = checked + health->unchecked_stacks;
    uint64_t cut = checked - health->stacks_by_end[UNWIND_WHOLE];
    if (!matters(cut, stacks, CUT_PERCENT))
        return NULL;
    enum unwind_end commonest = UNWIND_DUMP_ENDED;
    for (enum unwind_end end = commonest; end < UNWIND_END_COUNT; end++)
        if (health->stacks_by_end[end] > health->stacks_by_end[commonest])
            commonest = end;
    return arena_printf(&health->arena, "%.1f%% of the stacks do not reach their root, mostly %s",
                        percent_of(cut, stacks), unwind_end_name(commonest));
}

static const char *unnamed_problem(struct profile_health *health)
{
    uint64_t samples = 0;
    VEC_FOREACH (module, &health->unnamed)
        samples += module->samples;
    if (!matters(samples, health->samples, UNNAMED_PERCENT))
        return NULL;
    const struct unnamed_module *worst = health->unnamed.items;
    return arena_printf(
        &health->arena, "%.1f%% of the samples are in unnamed code, mostly in %s (%s: %s)",
        percent_of(samples, health->samples), worst->name, worst->gap.reason, worst->gap.remedy);
}

void health_problems(struct profile_health *health, string_vec *problems)
{
    struct arena *arena = &health->arena;
    VEC_FOREACH (caveat, &health->caveats)
        VEC_PUSH(problems, *caveat);
    if (health->lost)
        VEC_PUSH(problems,
                 arena_printf(arena, "%" PRIu64 " samples (%.1f%%) were lost", health->lost,
                              percent_of(health->lost, health->lost + health->samples)));
    loss_counts_describe(&health->loss_counts, arena, problems);
    if (health->throttles)
        VEC_PUSH(problems, arena_printf(arena, "the kernel throttled sampling %" PRIu64 " times",
                                        health->throttles));
    if (health->multiplexed.count)
        VEC_PUSH(problems, arena_printf(arena, "%s had a counter only %.0f%% of the time",
                                        health->multiplexed.items->name,
                                        health->multiplexed.items->running * 100));
    const char *const others[] = {cut_problem(health), unnamed_problem(health)};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (others[i])
            VEC_PUSH(problems, others[i]);
    if (!health->samples)
        VEC_PUSH(problems, "there are no samples");
    else if (!health_has_enough_samples(health))
        VEC_PUSH(problems,
                 arena_printf(arena, "with only %" PRIu64 " samples, shares may be %.0f points off",
                              health->samples, health_margin(health)));
}

void health_warn_of(const string_vec *problems, const char *ending)
{
    AUTO(out_deinit) struct out line = {0};
    VEC_FOREACH (problem, problems)
        out_textf(&line, "%s%s", line.length ? "; " : "", *problem);
    if (line.length)
        notice("%s%s", out_peek(&line), ending);
}

void health_warn(struct profile_health *health)
{
    AUTO_VEC string_vec problems = {0};
    health_problems(health, &problems);
    health_warn_of(&problems, "; see 'sonde report --health'");
}

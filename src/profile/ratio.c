#include "profile/ratio.h"

#include "base/intern.h"
#include "base/out.h"
#include "base/text.h"

#include <ctype.h>
#include <strings.h>

#define CACHE(level, result)                                                                       \
    (PERF_COUNT_HW_CACHE_##level | PERF_COUNT_HW_CACHE_RESULT_##result << 16)

static const struct well_known {
    const char *name;
    uint32_t type;
    uint32_t numerator, denominator;
} well_known[] = {
    {"IPC", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES},
    {"cache miss", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_CACHE_REFERENCES},
    {"branch miss", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES,
     PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"L1d miss", PERF_TYPE_HW_CACHE, CACHE(L1D, MISS), CACHE(L1D, ACCESS)},
    {"L1i miss", PERF_TYPE_HW_CACHE, CACHE(L1I, MISS), CACHE(L1I, ACCESS)},
    {"LLC miss", PERF_TYPE_HW_CACHE, CACHE(LL, MISS), CACHE(LL, ACCESS)},
    {"dTLB miss", PERF_TYPE_HW_CACHE, CACHE(DTLB, MISS), CACHE(DTLB, ACCESS)},
    {"iTLB miss", PERF_TYPE_HW_CACHE, CACHE(ITLB, MISS), CACHE(ITLB, ACCESS)},
};

/* By its whole name, or else by its name without the modifiers or terms after it. */
static uint32_t event_named(const struct profile *profile, const char *name, size_t size)
{
    for (; size && isspace((unsigned char)*name); size--)
        name++;
    while (size && isspace((unsigned char)name[size - 1]))
        size--;
    uint32_t found = NO_ID;
    for (uint32_t i = 0; size && i < profile->events.count; i++) {
        const char *whole = profile->events.items[i].name;
        if (strncasecmp(whole, name, size) != 0)
            continue;
        if (!whole[size])
            return i;
        if (found == NO_ID && strchr(":/", whole[size]))
            found = i;
    }
    return found;
}

/* Event names can hold slashes, so each one is tried as the divider. */
static struct error *add_wanted(const struct profile *profile, const char *text, ratio_vec *ratios)
{
    for (const char *slash = strchr(text, '/'); slash; slash = strchr(slash + 1, '/')) {
        struct event_ratio ratio = {.name = text,
                                    .numerator = event_named(profile, text, (size_t)(slash - text)),
                                    .denominator =
                                        event_named(profile, slash + 1, strlen(slash + 1))};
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
    return a->type == b->type && a->config >> 32 == b->config >> 32 &&
           a->exclude_user == b->exclude_user && a->exclude_kernel == b->exclude_kernel;
}

static void add_if_well_known(const struct profile *profile, uint32_t top, uint32_t bottom,
                              ratio_vec *ratios)
{
    const struct perf_event_attr *a = &profile->events.items[top].recorded->attr.base;
    const struct perf_event_attr *b = &profile->events.items[bottom].recorded->attr.base;
    VEC_FOREACH (ratio, ratios)
        if (ratio->numerator == top && ratio->denominator == bottom)
            return;
    for (const struct well_known *known = well_known; known < well_known + COUNT_OF(well_known);
         known++)
        if (a->type == known->type && (uint32_t)a->config == known->numerator &&
            (uint32_t)b->config == known->denominator && measure_alike(a, b))
            VEC_PUSH(ratios, (struct event_ratio){known->name, top, bottom, known != well_known});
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

struct ratio_value ratio_of(uint64_t numerator_weight, uint64_t numerator_samples,
                            uint64_t denominator_weight, uint64_t denominator_samples)
{
    if (!denominator_weight)
        return (struct ratio_value){0};
    return (struct ratio_value){.value = (double)numerator_weight / (double)denominator_weight,
                                .known = true,
                                .uncertain = MIN(numerator_samples, denominator_samples) <
                                             RATIO_ENOUGH_SAMPLES};
}

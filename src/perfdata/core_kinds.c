#include "perfdata/core_kinds.h"

#include "base/text.h"
#include "perfdata/header_parser.h"

#include <strings.h>

enum {
    USUAL_BRANCH_DEPTH = 32 /* Intel's since Skylake */
};

bool event_name_has_core_kind(const char *name)
{
    static const char *const families[] = {"cpu_", "armv7_", "armv8_", "armv9_", "apple_"};
    name += strspn(name, " ");
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (strncasecmp(name, families[i], strlen(families[i])) == 0)
            return strchr(name, '/') != strrchr(name, '/');
    return false;
}

/* From "KIND/TERMS/MODIFIERS". Older perf puts the modifiers among the terms. */
static const char *name_without_kind(const char *name, struct arena *arena)
{
    const char *terms = strchr(name, '/') + 1, *modifiers = strrchr(name, '/') + 1;
    int size = (int)(modifiers - 1 - terms);
    if (strcspn(terms, "=,") < (size_t)size)
        return arena_printf(arena, "cpu/%s", terms);
    return arena_printf(arena, "%.*s%s%s", size, terms,
                        *modifiers && !memchr(terms, ':', (size_t)size) ? ":" : "", modifiers);
}

/* A number for the event's kind of core, or 0. A name that the user chose does not tell it. */
static uint64_t own_kind(const struct recording *recording, const struct recording_event *event)
{
    const struct perf_event_attr *attr = &event->attr.base;
    if (event_name_has_core_kind(event->name))
        return hash_bytes(event->name, strcspn(event->name, "/"));
    if (attr_is_generic_hardware(attr) && attr->config >> 32)
        return attr->config >> 32;
    if (attr_is_generic_hardware(attr)) /* older kernels chose the kind by the CPU */
        return recording->features[FEATURE_HYBRID_TOPOLOGY].data ? ~(uint64_t)event->index : 0;
    return attr->type == PERF_TYPE_RAW || attr->type >= PERF_TYPE_MAX ? attr->type : 0;
}

struct logical_event *recording_logical_events(const struct recording *recording, bool split,
                                               struct arena *arena)
{
    size_t count = recording->events.count;
    struct logical_event *logical = ARENA_ARRAY(arena, struct logical_event, count);
    /* A software event has the kind of its group. */
    AUTO_FREE uint64_t *group_kinds = NEW_ARRAY(uint64_t, count);
    VEC_FOREACH (event, &recording->events)
        if (!group_kinds[(*event)->leader])
            group_kinds[(*event)->leader] = own_kind(recording, *event);

    /* An event may be asked for twice. Its nth part on one kind goes with the nth on another. */
    AUTO(map_deinit) struct map repeats = {0};
    AUTO(map_deinit) struct map firsts = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct recording_event *event = recording->events.items[i];
        bool has_kind = event_name_has_core_kind(event->name);
        logical[i] =
            (struct logical_event){.first = i, .name = event->name, .is_partial = has_kind};
        uint64_t kind = own_kind(recording, event);
        kind = kind ? kind : group_kinds[event->leader];
        if (split || !kind)
            continue;
        const char *name = has_kind ? name_without_kind(event->name, arena) : event->name;
        uint64_t repeat = ++*map_at(&repeats, hash_text(name) ^ hash_u64(kind));
        uint64_t *first = map_at(&firsts, hash_text(name) + repeat);
        if (*first)
            logical[i] = logical[*first - 1] =
                (struct logical_event){.first = (uint32_t)*first - 1, .name = name};
        else
            *first = i + 1;
    }
    return logical;
}

static enum precise_registers registers_of_intel(const char *core)
{
    static const char *const older[] = {
        "core2",    "nehalem",       "westmere",       "sandybridge", "ivybridge",
        "haswell",  "broadwell",     "skylake",        "bonnell",     "silvermont",
        "goldmont", "goldmont_plus", "knights-landing"};
    for (size_t i = 0; i < COUNT_OF(older); i++)
        if (text_equals(core, older[i]))
            return PRECISE_REGISTERS_OF_INTERRUPT;
    return PRECISE_REGISTERS_OF_EVENT;
}

static void read_capabilities(struct cursor *capabilities, struct core_traits *traits)
{
    for (uint32_t left = cursor_u32(capabilities); left && !capabilities->overrun; left--) {
        const char *name = feature_string(capabilities), *value = feature_string(capabilities);
        uint64_t depth;
        if (text_equals(name, "branches") && parse_u64(value, &depth) && depth)
            traits->branch_depth = (uint32_t)MIN(traits->branch_depth, depth);
        if (text_equals(name, "pmu_name"))
            traits->precise_registers = registers_of_intel(value);
    }
}

struct core_traits recording_core_traits(const struct recording *recording)
{
    struct core_traits traits = {.branch_depth = UINT32_MAX};
    struct cursor only = recording_feature(recording, FEATURE_CPU_PMU_CAPS);
    struct cursor kinds = recording_feature(recording, FEATURE_PMU_CAPS);
    struct cursor pmus = recording_feature(recording, FEATURE_PMU_MAPPINGS);
    read_capabilities(&only, &traits);
    for (uint32_t left = cursor_u32(&kinds); left && !kinds.overrun; left--) {
        read_capabilities(&kinds, &traits);
        feature_string(&kinds);
    }
    for (uint32_t left = cursor_u32(&pmus); left && !pmus.overrun; left--) {
        cursor_u32(&pmus);
        if (text_equals(feature_string(&pmus), "ibs_op"))
            traits.precise_registers = PRECISE_REGISTERS_OF_INTERRUPT;
    }
    if (traits.branch_depth == UINT32_MAX)
        traits.branch_depth = USUAL_BRANCH_DEPTH;
    return traits;
}

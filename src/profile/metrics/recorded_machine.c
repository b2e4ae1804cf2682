#include "profile/metrics/recorded_machine.h"

#include "base/out.h"
#include "base/text.h"
#include "event/generic.h"
#include "event/tables/cpu_id.h"
#include "event/terms.h"
#include "perfdata/core_kinds.h"
#include "perfdata/header_parser.h"

#include <math.h>
#include <strings.h>

/* The recording's PMUs are not at hand, so events are told apart by their names. */
struct event_name {
    const char *pmu;   /* empty for the only kind of core */
    const char *terms; /* the event and what changes its count */
    const char *modifiers;
};

static const char *usual_name(const char *name)
{
    static const char *const synonyms[][2] = {
        {"cpu_clk_unhalted.thread", "cycles"},
        {"cpu_clk_unhalted.thread_p", "cycles"},
        {"cpu_clk_unhalted.core", "cycles"},
        {"ls_not_halted_cyc", "cycles"},
        {"cpu_cycles", "cycles"},
        {"inst_retired.any", "instructions"},
        {"inst_retired.any_p", "instructions"},
        {"ex_ret_instr", "instructions"},
        {"inst_retired", "instructions"},
        {"topdown.slots", "slots"},
        {"task-clock", "cpu-clock"},
    };
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (strcasecmp(name, synonyms[i][0]) == 0)
            return synonyms[i][1];
    const struct generic_event *generic = generic_event_named(name);
    return generic ? generic->name : name;
}

/* Such as period=, which says how to sample and not what. */
static bool leaves_count_alone(const char *term)
{
    size_t size = strcspn(term, "=");
    for (const struct common_term *common = common_terms; common->name; common++)
        if (strncasecmp(common->name, term, size) == 0 && !common->name[size])
            return !text_after(common->name, "config");
    return false;
}

static struct event_name take_apart(const char *text, struct arena *arena)
{
    const char *head = arena_copy(arena, text, strcspn(text, ":/"));
    const char *rest = text + strlen(head), *last_slash = strrchr(text, '/');
    struct event_name name = {.pmu = "", .modifiers = last_slash ? last_slash + 1 : rest};
    AUTO_VEC string_vec terms = {0};
    if (*rest == '/' && last_slash > rest)
        text_split(arena_copy(arena, rest + 1, last_slash - rest - 1), ",", arena, &terms);
    /* PMU/EVENT,TERMS/, or else EVENT/TERMS/ */
    bool names_pmu = terms.count && !strchr(terms.items[0], '=') && !generic_event_named(head) &&
                     !strchr(head, '.');
    if (names_pmu && strcasecmp(head, "cpu") != 0 && strcasecmp(head, "software") != 0)
        name.pmu = head;
    name.terms = usual_name(names_pmu ? terms.items[0] : head);
    for (size_t i = names_pmu; i < terms.count; i++)
        if (!leaves_count_alone(terms.items[i]))
            name.terms = arena_printf(arena, "%s,%s", name.terms, terms.items[i]);
    return name;
}

static bool has_levels(const struct perf_event_attr *attr, const char *modifiers, bool user_only)
{
    bool user = strchr(modifiers, 'u'), kernel = strchr(modifiers, 'k');
    if (!user && !kernel)
        return !attr->exclude_user && attr->exclude_kernel == user_only;
    return !user_only && attr->exclude_user != user && attr->exclude_kernel != kernel;
}

uint32_t recorded_event_for(const struct profile *profile, const char *word,
                            struct event_search search)
{
    AUTO(arena_deinit) struct arena arena = {0};
    struct event_name wanted = take_apart(word, &arena);
    const char *pmu = *wanted.pmu ? wanted.pmu : search.core;
    VEC_FOREACH (event, &profile->events) {
        if ((search.leader != NO_ID && event->leader != search.leader) ||
            !has_levels(&event->recorded->attr.base, wanted.modifiers, search.user_only))
            continue;
        struct event_name name = take_apart(event->name, &arena);
        if (strcasecmp(name.terms, wanted.terms) == 0 &&
            (!pmu || !*name.pmu || strcasecmp(name.pmu, pmu) == 0))
            return (uint32_t)(event - profile->events.items);
    }
    return NO_ID;
}

bool word_means_cycles(const char *word)
{
    AUTO(arena_deinit) struct arena arena = {0};
    struct event_name name = take_apart(word, &arena);
    return text_equals(name.terms, usual_name("cycles")) && !*name.modifiers;
}

static const struct recording *recording_of(const struct recorded_machine *machine)
{
    return machine->profile->inputs.items[0].recording;
}

/* The topology lists the CPUs of each socket, and then those of each core. */
static double read_smt(const struct recording *recording)
{
    struct cursor data = recording_feature(recording, FEATURE_CPU_TOPOLOGY);
    bool shared = false;
    for (int of_cores = 0; of_cores < 2; of_cores++)
        for (uint32_t left = cursor_u32(&data); left && !data.overrun; left--)
            shared |= strpbrk(feature_string(&data), ",-") && of_cores;
    return data.overrun ? NAN : (double)shared;
}

/* Appends each PMU that has the capability, and its value. */
static void find_capability(const struct recording *recording, const char *name, string_vec *pairs)
{
    struct cursor data = recording_feature(recording, FEATURE_PMU_CAPS);
    for (uint32_t pmus = cursor_u32(&data); pmus && !data.overrun; pmus--) {
        const char *found = NULL;
        for (uint32_t left = cursor_u32(&data); left && !data.overrun; left--) {
            bool wanted = text_equals(feature_string(&data), name);
            const char *value = feature_string(&data);
            found = wanted ? value : found;
        }
        const char *pmu = feature_string(&data);
        if (found) {
            VEC_PUSH(pairs, pmu);
            VEC_PUSH(pairs, found);
        }
    }
}

/* Not known if the kinds of core differ in it. */
static double read_slots(const struct recording *recording)
{
    AUTO_VEC string_vec pairs = {0};
    find_capability(recording, "slots", &pairs);
    uint64_t slots = 0, each;
    for (size_t i = 1; i < pairs.count; i += 2) {
        if (!parse_u64(pairs.items[i], &each) || !each)
            continue;
        if (slots && each != slots)
            return NAN;
        slots = each;
    }
    return slots ? (double)slots : NAN;
}

/* A function runs on one thread of a core, whatever was recorded. */
static double fact_of(void *machine, const char *name)
{
    if (strcasecmp(name, "#smt_on") == 0)
        return read_smt(recording_of(machine));
    if (strcasecmp(name, "#slots") == 0)
        return read_slots(recording_of(machine));
    return strcasecmp(name, "#core_wide") == 0 || strcasecmp(name, "#target_cpu") == 0 ? 0 : NAN;
}

static size_t count_sources(void *context, const char *event)
{
    const struct recorded_machine *machine = context;
    for (int user_only = 0; user_only < 2; user_only++)
        if (recorded_event_for(machine->profile, event,
                               (struct event_search){.leader = NO_ID, .user_only = user_only}) !=
            NO_ID)
            return 1;
    return 0;
}

/* Among the recorded events, and with `whole_machine` among all of its PMUs. */
static bool has_several_core_kinds(const struct recorded_machine *machine, bool whole_machine)
{
    AUTO(map_deinit) struct map kinds = {0};
    VEC_FOREACH (event, &machine->profile->events)
        if (event_name_has_core_kind(event->name))
            *map_at(&kinds, hash_bytes(event->name, strcspn(event->name, "/"))) = 1;
    if (kinds.count > 1 || !whole_machine)
        return kinds.count > 1;
    size_t cores = 0;
    struct cursor pmus = recording_feature(recording_of(machine), FEATURE_PMU_MAPPINGS);
    for (uint32_t left = cursor_u32(&pmus); left && !pmus.overrun; left--) {
        cursor_u32(&pmus);
        AUTO_FREE char *name = xasprintf("%s//", feature_string(&pmus));
        cores += event_name_has_core_kind(name);
    }
    return cores > 1;
}

struct error *recorded_machine_library(struct recorded_machine *machine,
                                       struct metric_library *library)
{
    const char *cpu = getenv("PERF_CPUID");
    bool is_chosen = cpu && *cpu;
    if (!is_chosen) {
        cpu = recording_feature_string(recording_of(machine), FEATURE_CPUID);
        VEC_FOREACH (input, &machine->profile->inputs)
            if (!text_equals_nullable(recording_feature_string(input->recording, FEATURE_CPUID),
                                      cpu))
                return error_new("the recordings come from different CPUs, whose metrics differ; "
                                 "set PERF_CPUID to take one CPU's for all");
    }
    AUTO_FREE char *cpu_id = cpu_id_from_recorded(cpu ? cpu : "");
    /* Intel's model has the formulas of both kinds of core. Arm has a model for each. */
    AUTO_VEC string_vec midrs = {0};
    AUTO_VEC core_model_vec cores = {0};
    if (!is_chosen)
        find_capability(recording_of(machine), CAPABILITY_MIDR, &midrs);
    for (size_t i = 0; i < midrs.count; i += 2)
        VEC_PUSH(&cores, (struct core_model){midrs.items[i], midrs.items[i + 1]});
    if (!cores.count && text_after(cpu_id, "0x") && has_several_core_kinds(machine, !is_chosen))
        return error_hint(error_new("each kind of Arm core has its own metrics, and this recording "
                                    "identifies only one"),
                          "record with sonde and leave PERF_CPUID unset; or record the events of "
                          "one kind, as PMU/EVENT/, and set PERF_CPUID to its MIDR_EL1");
    return metric_library_init(library, &(struct metric_machine){.cpu_id = cpu_id,
                                                                 .cores = cores,
                                                                 .fact = fact_of,
                                                                 .count_sources = count_sources,
                                                                 .context = machine});
}

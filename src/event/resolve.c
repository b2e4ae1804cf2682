#include "event/resolve.h"

#include "base/text.h"
#include "event/generic.h"
#include "event/modifiers.h"
#include "event/tables/pmu_events.h"
#include "event/terms.h"
#include "event/vendor.h"

#include <strings.h>

enum {
    MOST_EVENTS = 32768,
    PMU_TYPE_SHIFT = 32 /* a generic event's config names its PMU in the high half */
};

static struct pmu_set *resolver_pmus(struct event_resolver *resolver)
{
    if (!resolver->list->pmus)
        resolver->list->pmus = pmu_set_create();
    return resolver->list->pmus;
}

struct error *event_resolver_take_modifiers(struct event_resolver *resolver)
{
    struct event_syntax *syntax = &resolver->syntax;
    struct event_token letters = word_cut_last(&resolver->list->arena, &syntax->head);
    if (!letters.text)
        return NULL;
    if (!letters.size)
        return syntax_error(resolver->scanner, letters,
                            "bad event syntax: expected modifiers after ':'");
    if (syntax->has_terms)
        return syntax_error(resolver->scanner, letters,
                            "bad event syntax: expected the modifiers after the last '/'");
    syntax->modifiers = letters;
    return NULL;
}

static void place_on_pmu(struct event_resolver *resolver, const struct pmu *pmu,
                         struct event *event)
{
    event->pmu = pmu->name;
    event->uncore = pmu->uncore;
    bool hybrid = pmu->core && pmu_cores(resolver_pmus(resolver))->count > 1;
    if (hybrid || pmu->uncore) {
        event->cpus = pmu->cpus.items;
        event->cpu_count = pmu->cpus.count;
    }
    if (hybrid && attr_is_generic_hardware(&event->attr))
        event->attr.config = (uint32_t)event->attr.config | (uint64_t)pmu->type << PMU_TYPE_SHIFT;
    else if (hybrid)
        event->attr.type = pmu->type;
}

/* Leaves `name` NULL unless a term gives one. */
static struct error *complete(struct event_resolver *resolver, const struct pmu *pmu,
                              struct event *event)
{
    const struct event_syntax *syntax = &resolver->syntax;
    event->name = NULL;
    event->scale = 1;
    event->unit = event->tool ? "ns" : "";
    TRY(terms_apply(resolver->scanner, syntax->terms, syntax->term_count, pmu, event));
    TRY(modifiers_apply(resolver->scanner, syntax->modifiers, true, event));
    if (attr_is_clock(&event->attr)) {
        event->scale = 1e-6;
        event->unit = "msec";
    }
    return NULL;
}

static struct error *append(struct event_resolver *resolver, struct event event, size_t logical)
{
    struct event_list *list = resolver->list;
    if (list->events.count >= MOST_EVENTS)
        return error_usage("too many events: the limit is %d", MOST_EVENTS);
    event.leader = list->events.count;
    event.group_size = 1;
    event.logical = logical;
    VEC_PUSH(&list->events, event);
    return NULL;
}

/* "PMU/FIRST,TERMS/MODIFIERS", for one of the PMUs that an event is spread over. */
static const char *instance_name(struct event_resolver *resolver, const struct pmu *pmu,
                                 const char *first)
{
    const struct event_syntax *syntax = &resolver->syntax;
    const char *terms = syntax->whole.text + syntax->head.size + 1;
    int size = syntax->has_terms ? (int)(strrchr(terms, '/') - terms) : 0;
    return arena_printf(&resolver->list->arena, "%s/%s%s%.*s/%s", pmu->name, first,
                        *first && size ? "," : "", size, size ? terms : "",
                        syntax->modifiers.text ? syntax->modifiers.text : "");
}

struct error *event_resolver_add(struct event_resolver *resolver, struct event event)
{
    const char *spelling = event.name;
    TRY(complete(resolver, NULL, &event));
    bool renamed = event.name != NULL;
    event.name = event.logical_name = renamed ? event.name : spelling;
    size_t first = resolver->list->events.count;
    bool on_cores = attr_is_generic_hardware(&event.attr)
                        ? !(event.attr.config >> PMU_TYPE_SHIFT)
                        : event.attr.type == PERF_TYPE_RAW && !event.pmu;
    const pmu_vec *cores = on_cores ? pmu_cores(resolver_pmus(resolver)) : &(pmu_vec){0};
    if (cores->count > 1) {
        bool is_point = event.default_period != 0;
        VEC_FOREACH (core, cores) {
            struct event instance = event;
            place_on_pmu(resolver, *core, &instance);
            if (!renamed && !is_point)
                instance.name = instance_name(resolver, *core, resolver->syntax.head.text);
            TRY(append(resolver, instance, first));
        }
        return NULL;
    }
    const struct pmu *pmu = cores->count ? cores->items[0] : NULL;
    if (event.pmu || event.attr.type >= PERF_TYPE_MAX)
        pmu = pmu_with_type(resolver_pmus(resolver), event.attr.type);
    if (pmu)
        place_on_pmu(resolver, pmu, &event);
    return append(resolver, event, first);
}

/* As in perf, it is enough that the terms suit some of the PMUs. */
static struct error *add_on_pmus(struct event_resolver *resolver, const pmu_vec *pmus,
                                 const char *alias)
{
    AUTO_PTR(error_free) struct error *refusal = NULL;
    struct event_list *list = resolver->list;
    size_t first = list->events.count;
    VEC_FOREACH (pmu, pmus) {
        struct event event = {.attr.type = (*pmu)->type};
        struct error *error = complete(resolver, *pmu, &event);
        if (error) {
            refusal = error_first(refusal, error);
            continue;
        }
        place_on_pmu(resolver, *pmu, &event);
        event.logical_name = event.name ? event.name : resolver->syntax.whole.text;
        if (!event.name)
            event.name =
                pmus->count > 1 ? instance_name(resolver, *pmu, alias) : event.logical_name;
        TRY(append(resolver, event, first));
    }
    return list->events.count > first ? NULL : STEAL(refusal);
}

/* An event that some PMUs name, written without them. */
static struct error *resolve_alias(struct event_resolver *resolver, struct event_token name)
{
    struct arena *arena = &resolver->list->arena;
    AUTO_VEC pmu_vec pmus = {0};
    struct pmu_alias alias;
    VEC_FOREACH (pmu, &resolver_pmus(resolver)->pmus)
        if (pmu_read_alias(pmu, name.text, arena, &alias))
            VEC_PUSH(&pmus, pmu_load(pmu));
    if (!pmus.count)
        return NULL;
    TRY(event_resolver_take_modifiers(resolver));
    struct event_syntax *syntax = &resolver->syntax;
    struct event_term *terms = ARENA_ARRAY(arena, struct event_term, syntax->term_count + 1);
    terms[0].key = name;
    for (size_t i = 0; i < syntax->term_count; i++)
        terms[i + 1] = syntax->terms[i];
    syntax->terms = terms;
    syntax->term_count++;
    return add_on_pmus(resolver, &pmus, name.text);
}

static bool find_builtin(const char *name, struct event *event)
{
    const struct generic_event *generic = generic_event_named(name);
    uint64_t config = generic ? generic->config : 0;
    if (generic) {
        event->attr.type = generic->type;
        event->tool = generic->tool;
    } else if (cache_event_parse(name, &config)) {
        event->attr.type = PERF_TYPE_HW_CACHE;
    } else if (raw_event_parse(name, &config)) {
        event->attr.type = PERF_TYPE_RAW;
    } else {
        return false;
    }
    event->attr.config = config;
    return true;
}

/* NAME or NAME:MODIFIERS, where the name is the kernel's. */
static struct error *resolve_named(struct event_resolver *resolver, struct event_token name)
{
    struct event event = {.name = resolver->syntax.whole.text};
    if (!find_builtin(name.text, &event))
        return resolve_alias(resolver, name);
    TRY(event_resolver_take_modifiers(resolver));
    return event_resolver_add(resolver, event);
}

static struct error *resolve_pmu(struct event_resolver *resolver)
{
    AUTO_VEC pmu_vec pmus = {0};
    const char *name = resolver->syntax.head.text;
    struct pmu *exact = pmu_named(resolver_pmus(resolver), name);
    if (exact)
        VEC_PUSH(&pmus, exact);
    else
        pmus_matching(resolver_pmus(resolver), name, &pmus);
    /* Scripts written for other machines say "cpu". */
    if (!pmus.count && strcasecmp(name, "cpu") == 0)
        VEC_FOREACH (core, pmu_cores(resolver_pmus(resolver)))
            VEC_PUSH(&pmus, *core);
    return add_on_pmus(resolver, &pmus, "");
}

static struct error *resolve_vendor(struct event_resolver *resolver)
{
    struct event_list *list = resolver->list;
    if (!list->vendor)
        list->vendor = vendor_events_create();
    struct event_token name = resolver->syntax.head;
    struct event_token last = word_cut_last(&list->arena, &name);
    bool has_modifiers = last.text && modifiers_are_valid(last.text) &&
                         !vendor_has_attribute(list->vendor, name.text, last.text);
    if (!has_modifiers)
        name = resolver->syntax.head;
    struct event event = {.name = resolver->syntax.whole.text, .pmu = "cpu"};
    bool found = false;
    TRY(syntax_point(resolver->scanner, name,
                     vendor_encode(list->vendor, name.text, &event.attr, &found)));
    if (!found)
        return NULL;
    event.levels_given = event.attr.exclude_user || event.attr.exclude_kernel;
    if (has_modifiers)
        TRY(event_resolver_take_modifiers(resolver));
    return event_resolver_add(resolver, event);
}

static struct error *unknown_name(struct event_resolver *resolver, struct event_token name)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec names = {0};
    bool has_terms = resolver->syntax.has_terms;
    /* Guides are written for x86's PMU, and its name is no slip of the finger. */
    if (has_terms && text_equals(name.text, "cpu"))
        return error_hint(
            syntax_error(resolver->scanner, name, "this machine has no PMU named 'cpu'"),
            "'sonde list' shows the events that it has, and 'sonde doctor' its counters");
    struct nearest_name nearest = {.wanted = name.text};
    VEC_FOREACH (pmu, &resolver_pmus(resolver)->pmus) {
        pmu_list_aliases(pmu, &arena, &names);
        if (has_terms)
            nearest_offer(&nearest, pmu->name);
    }
    for (const struct generic_event *event = generic_events; event->name; event++) {
        nearest_offer(&nearest, event->name);
        nearest_offer(&nearest, event->alias ? event->alias : event->name);
    }
    for (size_t i = 0; i < CACHE_EVENT_COUNT; i++)
        if (cache_event_is_meaningful(cache_event_config(i)))
            nearest_offer(&nearest, cache_event_name(cache_event_config(i), &arena));
    VEC_FOREACH (known, &names)
        nearest_offer(&nearest, *known);
    AUTO_VEC machine_event_vec tabled = {0};
    if (!nearest.best)
        tables_list_events(resolver_pmus(resolver), &tabled);
    VEC_FOREACH (known, &tabled)
        nearest_offer(&nearest, known->event.entry.name);
    if (!nearest.best)
        offer_tracepoints(&arena, &nearest);
    AUTO_VEC vendor_event_vec vendor = {0};
    if (!nearest.best)
        vendor_list(resolver->list->vendor, &arena, &vendor);
    VEC_FOREACH (event, &vendor)
        nearest_offer(&nearest, event->name);

    struct error *error =
        syntax_error(resolver->scanner, name, "unknown %s '%s': expected a name from 'sonde list'",
                     has_terms ? "PMU or event" : "event", name.text);
    AUTO_PTR(error_free) struct error *no_tables = tables_check();
    const char *missing = vendor_load_failure(resolver->list->vendor);
    if (no_tables && !nearest.best)
        error = error_hint(error, "%s", no_tables->message);
    if (missing && !nearest.best)
        error = error_hint(error, "libpfm's names were not searched: %s", missing);
    return nearest_hint(&nearest, error);
}

/* Returns from the caller if the attempt fails or adds an event. */
#define ATTEMPT(call)                                                                              \
    do {                                                                                           \
        struct error *error_ = (call);                                                             \
        if (error_ || resolver->list->events.count > before)                                       \
            return error_;                                                                         \
    } while (0)

/* Such an event would open, and then give nothing, since its data goes to a buffer of its own. */
static struct error *refuse_hardware_trace(const struct event_resolver *resolver)
{
    static const char *const tracers[] = {"arm_spe", "cs_etm", "intel_bts", "intel_pt"};
    struct event_token head = resolver->syntax.head;
    for (size_t i = 0; i < COUNT_OF(tracers); i++)
        if (strncasecmp(head.text, tracers[i], strlen(tracers[i])) == 0)
            return error_hint(
                syntax_error(resolver->scanner, head, "sonde does not record hardware traces"),
                "the nearest is: sonde record --branch-any, or sonde trace --latency");
    return NULL;
}

struct error *resolve_event(struct event_resolver *resolver)
{
    struct event_token head = resolver->syntax.head, name = head;
    if (strncasecmp(head.text, "mem:", 4) == 0)
        return resolve_breakpoint(resolver);
    if (strncasecmp(head.text, "perf.", 5) == 0)
        return resolve_probe_point(resolver);

    size_t before = resolver->list->events.count;
    struct event_token last = word_cut_last(&resolver->list->arena, &name);
    bool ends_in_modifiers = last.text && modifiers_are_valid(last.text);
    bool one_name = !strchr(name.text, ':');
    if (resolver->syntax.has_terms && !last.text && !generic_event_named(head.text)) {
        TRY(refuse_hardware_trace(resolver));
        ATTEMPT(resolve_pmu(resolver));
    }
    if (!last.text || (one_name && ends_in_modifiers))
        ATTEMPT(resolve_named(resolver, name));
    if (!last.text) {
        ATTEMPT(resolve_vendor(resolver));
        return unknown_name(resolver, head);
    }

    /* Without tracefs, SYSTEM:NAME may still be a vendor's name or have a bad modifier. */
    AUTO_PTR(error_free) struct error *tracepoint_error = resolve_tracepoint(resolver);
    if (resolver->list->events.count > before || (tracepoint_error && tracepoint_error->usage))
        return STEAL(tracepoint_error);
    ATTEMPT(resolve_vendor(resolver));
    if (one_name)
        ATTEMPT(resolve_named(resolver, name));
    if (tracepoint_error && !(one_name && ends_in_modifiers))
        return error_context(STEAL(tracepoint_error), "cannot find the tracepoint '%s'", head.text);
    return unknown_name(resolver, ends_in_modifiers ? name : head);
}

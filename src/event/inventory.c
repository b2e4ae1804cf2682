#include "event/inventory.h"

#include "base/file.h"
#include "base/text.h"
#include "event/access.h"
#include "event/generic.h"
#include "event/inventory_tables.h"
#include "event/pmu.h"
#include "event/tracefs.h"
#include "event/vendor.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <strings.h>
#include <unistd.h>

#define BIT(kind) (1U << KIND_##kind)

static const struct {
    const char *word;
    unsigned kinds;
} kind_words[] = {
    {"hw", BIT(HARDWARE)},
    {"hardware", BIT(HARDWARE)},
    {"sw", BIT(SOFTWARE) | BIT(TOOL)},
    {"software", BIT(SOFTWARE) | BIT(TOOL)},
    {"cache", BIT(CACHE)},
    {"hwcache", BIT(CACHE)},
    {"pmu", BIT(PMU_EVENT) | BIT(FORM) | BIT(VENDOR)},
    {"stap", BIT(POINT)},
    {"vendor", BIT(VENDOR)},
    {"pfm", BIT(VENDOR)},
    {"tracepoint", BIT(TRACEPOINT)},
    {"metric", BIT(METRIC)},
    {"metrics", BIT(METRIC)},
    {"metricgroup", BIT(METRIC_GROUP)},
    {"metricgroups", BIT(METRIC_GROUP)},
    {"sdt", BIT(MARKER)},
};

static void add(struct event_inventory *inventory, struct listed_event event)
{
    VEC_PUSH(&inventory->events, event);
}

static const char *encoding_of(struct event_inventory *inventory, uint32_t type, uint64_t config)
{
    return arena_printf(&inventory->arena, "perf.type(%u).config(%#" PRIx64 ")", type, config);
}

static void add_generic(struct event_inventory *inventory)
{
    for (const struct generic_event *event = generic_events; event->name; event++) {
        bool hardware = event->type == PERF_TYPE_HARDWARE;
        struct listed_event listed = {.kind = KIND_TOOL,
                                      .name = event->name,
                                      .alias = event->alias,
                                      .description = event->description,
                                      .pmu = "tool"};
        if (!event->tool) {
            listed.kind = hardware ? KIND_HARDWARE : KIND_SOFTWARE;
            listed.pmu = hardware ? "cpu" : "software";
            listed.encoding = encoding_of(inventory, event->type, event->config);
        }
        add(inventory, listed);
    }
}

static void add_cache(struct event_inventory *inventory, enum event_kind kind)
{
    struct arena *arena = &inventory->arena;
    for (size_t i = 0; i < CACHE_EVENT_COUNT; i++) {
        uint64_t config = cache_event_config(i);
        if (kind != KIND_POINT && !cache_event_is_meaningful(config))
            continue;
        const char *name =
            kind == KIND_POINT ? cache_event_point(config, arena) : cache_event_name(config, arena);
        if (name)
            add(inventory, (struct listed_event){
                               .kind = kind,
                               .name = name,
                               .alias = NULL,
                               .description = cache_event_description(config, arena),
                               .pmu = "cpu",
                               .encoding = encoding_of(inventory, PERF_TYPE_HW_CACHE, config)});
    }
}

static void add_points(struct event_inventory *inventory)
{
    for (const struct generic_event *event = generic_events; event->name; event++)
        if (event->point)
            add(inventory, (struct listed_event){
                               .kind = KIND_POINT,
                               .name = event->point,
                               .alias = NULL,
                               .description = event->description,
                               .pmu = event->type == PERF_TYPE_HARDWARE ? "cpu" : "software",
                               .encoding = encoding_of(inventory, event->type, event->config)});
    add_cache(inventory, KIND_POINT);
}

static void add_alias(struct event_inventory *inventory, const struct pmu *pmu, const char *name)
{
    struct arena *arena = &inventory->arena;
    struct pmu_alias alias;
    if (!pmu_read_alias(pmu, name, arena, &alias))
        return;
    AUTO_VEC string_vec terms = {0};
    text_split(alias.terms, ",", arena, &terms);
    const char *open_terms = "";
    VEC_FOREACH (term, &terms)
        if (text_ends_with(*term, "=?"))
            open_terms = arena_printf(arena, "%s,%.*s0", open_terms, (int)strlen(*term) - 1, *term);
    add(inventory, (struct listed_event){
                       .kind = KIND_PMU_EVENT,
                       .name = arena_printf(arena, "%s/%s%s/", pmu->name, name, open_terms),
                       .description = *open_terms ? "put your own value in place of each 0" : NULL,
                       .pmu = arena_strdup(arena, pmu->name),
                       .encoding = arena_printf(arena, "%s/%s/", pmu->name, alias.terms),
                       .unit = *alias.unit ? alias.unit : NULL,
                       .scale = alias.scale});
}

static void add_pmu_form(struct event_inventory *inventory, const struct pmu *pmu)
{
    struct arena *arena = &inventory->arena;
    AUTO_VEC string_vec names = {0};
    pmu_list_fields(pmu, arena, &names);
    struct listed_parameter *parameters =
        ARENA_ARRAY(arena, struct listed_parameter, names.count + 1);
    size_t count = 0;
    VEC_FOREACH (name, &names) {
        struct pmu_field field;
        error_free(pmu_read_field(pmu, *name, &field));
        if (field.mask)
            parameters[count++] = (struct listed_parameter){*name, pmu_field_limit(&field)};
    }
    if (count)
        add(inventory, (struct listed_event){.kind = KIND_FORM,
                                             .name = arena_printf(arena, "%s/config=0/", pmu->name),
                                             .description = "PMU/PARAMETER=VALUE,.../MODIFIERS",
                                             .pmu = arena_strdup(arena, pmu->name),
                                             .parameters = parameters,
                                             .parameter_count = count});
}

static void add_pmus(struct event_inventory *inventory)
{
    const struct pmu_set *set = inventory->pmus;
    VEC_FOREACH (pmu, &set->pmus) {
        AUTO_VEC string_vec names = {0};
        pmu_list_aliases(pmu, &inventory->arena, &names);
        VEC_FOREACH (name, &names)
            add_alias(inventory, pmu, *name);
    }
    VEC_FOREACH (pmu, &set->pmus)
        add_pmu_form(inventory, pmu);
    add(inventory, (struct listed_event){.kind = KIND_FORM,
                                         .name = "r1a8",
                                         .alias = NULL,
                                         .description = "rHEX: the CPU's own code for an event",
                                         .pmu = "cpu"});
    add(inventory, (struct listed_event){
                       .kind = KIND_FORM,
                       .name = "mem:0x1000/8:w",
                       .alias = NULL,
                       .description = "mem:ADDRESS[/LENGTH][:r|w|rw|x]: a hardware breakpoint",
                       .pmu = "breakpoint"});
}

static void add_libpfm(struct event_inventory *inventory)
{
    AUTO_PTR(vendor_events_destroy) struct vendor_events *vendor = vendor_events_create();
    AUTO_VEC vendor_event_vec events = {0};
    vendor_list(vendor, &inventory->arena, &events);
    VEC_FOREACH (event, &events)
        add(inventory,
            (struct listed_event){.kind = KIND_VENDOR,
                                  .name = event->name,
                                  .alias = NULL,
                                  .description = event->description,
                                  .pmu = event->pmu,
                                  .encoding = encoding_of(inventory, event->type, event->config)});
}

static struct error *add_tracepoints(struct event_inventory *inventory)
{
    AUTO_FREE char *tracefs = NULL;
    AUTO_VEC string_vec names = {0};
    TRY(tracefs_locate(&tracefs));
    TRY(tracepoints_match(tracefs, "*", "*", &inventory->arena, &names));
    VEC_FOREACH (name, &names)
        add(inventory,
            (struct listed_event){.kind = KIND_TRACEPOINT, .name = *name, .pmu = "tracepoint"});
    return NULL;
}

static int try_named(struct event_list *scratch, const char *name)
{
    scratch->events.count = 0;
    AUTO_PTR(error_free) struct error *error = event_list_parse(scratch, name);
    int failure = ENOENT;
    VEC_FOREACH (event, &scratch->events)
        failure = !failure || event->tool ? 0 : event_try(event);
    return failure;
}

static bool may_define_uprobes(const char *tracefs)
{
    AUTO_FREE char *path = tracefs ? xasprintf("%s/uprobe_events", tracefs) : NULL;
    return path && eaccess(path, W_OK) == 0;
}

/* Closing a tracepoint waits for a grace period, and the first use of a software event patches the
 * kernel's text, so those are judged by the gates alone. One vendor event speaks for its PMU. */
static void try_all(struct event_inventory *inventory)
{
    AUTO(event_list_deinit) struct event_list scratch = {0};
    int in_user = try_named(&scratch, "dummy"), in_kernel = try_named(&scratch, "dummy:k");
    AUTO_FREE char *tracefs = NULL;
    error_free(tracefs_locate(&tracefs));
    AUTO_FREE char *uprobes =
        tracefs && in_kernel ? file_read_trimmed("%s/uprobe_events", tracefs) : NULL;
    AUTO(map_deinit) struct map failure_by_pmu = {0}; /* plus one */
    VEC_FOREACH (event, &inventory->events) {
        if (event->kind == KIND_METRIC || event->kind == KIND_METRIC_GROUP)
            continue;
        bool is_software = event->kind == KIND_SOFTWARE || text_after(event->name, "perf.sw.");
        if (is_software) {
            scratch.events.count = 0;
            error_free(event_list_parse(&scratch, event->name));
            event->failure = event_needs_kernel(scratch.events.items) ? in_kernel : in_user;
        } else if (event->kind == KIND_TRACEPOINT) {
            bool in_user_space = in_kernel && tracepoint_fires_in_user_space(event->name, uprobes);
            event->failure = in_user_space ? in_user : in_kernel;
        } else if (event->kind == KIND_MARKER) {
            event->failure = may_define_uprobes(tracefs) ? in_user : EACCES;
        } else if (event->kind == KIND_VENDOR) {
            uint64_t *known = map_at(&failure_by_pmu, (uintptr_t)event->pmu);
            *known = *known ? *known : (uint64_t)try_named(&scratch, event->encoding) + 1;
            event->failure = (int)*known - 1;
        } else if (event->kind != KIND_FORM || !event->parameter_count) {
            event->failure = try_named(&scratch, event->name);
        }
    }
}

static unsigned kinds_of_word(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(kind_words); i++)
        if (strcasecmp(word, kind_words[i].word) == 0)
            return kind_words[i].kinds;
    return 0;
}

static bool matches(const struct listed_event *event, const char *glob)
{
    /* The part after a PMU or a system also counts, as "tsc" does for msr/tsc/. */
    const char *rest = event->name + strcspn(event->name, ":/");
    AUTO_FREE char *own = *rest ? xstrndup(rest + 1, strcspn(rest + 1, "/")) : NULL;
    return fnmatch(glob, event->name, FNM_CASEFOLD) == 0 ||
           (event->alias && fnmatch(glob, event->alias, FNM_CASEFOLD) == 0) ||
           (event->metric && metric_is_in_group(event->metric, glob)) ||
           (own && fnmatch(glob, own, FNM_CASEFOLD) == 0);
}

static struct error *choose(const struct event_inventory *inventory, const char *word, bool *chosen)
{
    unsigned kinds = kinds_of_word(word);
    AUTO_FREE char *anywhere = xasprintf("*%s*", word);
    struct nearest_name nearest = {.wanted = word};
    bool found = false;
    for (int pass = 0; pass < 2 && !found; pass++) {
        VEC_FOREACH (event, &inventory->events) {
            bool hit = kinds ? kinds >> event->kind & 1 : matches(event, pass ? anywhere : word);
            chosen[event - inventory->events.items] |= hit;
            found |= hit;
        }
    }
    if (found || kinds)
        return NULL;
    VEC_FOREACH (event, &inventory->events)
        nearest_offer(&nearest, event->name);
    return nearest_hint(&nearest, error_new("no event matches '%s'", word));
}

static bool is_on_pmu(const struct listed_event *event, const char *pmu)
{
    return !pmu || (event->pmu && pmu_name_is(event->pmu, pmu));
}

static struct error *keep_chosen(struct event_inventory *inventory,
                                 const struct inventory_query *query)
{
    AUTO_FREE bool *chosen = NEW_ARRAY(bool, inventory->events.count);
    for (char **word = query->words; *word; word++)
        TRY(choose(inventory, *word, chosen));
    size_t kept = 0;
    for (size_t i = 0; i < inventory->events.count; i++)
        if ((chosen[i] || !*query->words) && is_on_pmu(&inventory->events.items[i], query->pmu))
            inventory->events.items[kept++] = inventory->events.items[i];
    inventory->events.count = kept;
    return kept || !query->pmu ? NULL : error_new("no event matches on the PMU '%s'", query->pmu);
}

static bool has_word(const struct inventory_query *query, const char *wanted)
{
    for (char **word = query->words; *word; word++)
        if (strcasecmp(*word, wanted) == 0)
            return true;
    return false;
}

/* libpfm's names stand in where the tables have none, but they are no PMU's events. */
static void add_vendor(struct event_inventory *inventory, const struct inventory_query *query)
{
    bool for_libpfm = has_word(query, "pfm"), for_tables = has_word(query, "vendor");
    bool for_pmus = has_word(query, "pmu");
    bool found = (for_tables || for_pmus || !for_libpfm) &&
                 inventory_add_table_events(inventory, query->deprecated);
    if (for_libpfm || (!found && (for_tables || !for_pmus)))
        add_libpfm(inventory);
    AUTO_PTR(error_free) struct error *missing = for_tables ? tables_check() : NULL;
    if (missing && !query->names_only)
        notice("%s", missing->message);
}

/* Bare names are for -e, so metrics are among them only on request. */
static struct error *add_metrics(struct event_inventory *inventory,
                                 const struct inventory_query *query)
{
    bool asked = false, may_match = !*query->words && !query->names_only;
    for (char **word = query->words; *word; word++) {
        asked |= (kinds_of_word(*word) & (BIT(METRIC) | BIT(METRIC_GROUP))) != 0;
        may_match |= !kinds_of_word(*word) && !query->names_only;
    }
    AUTO_PTR(error_free)
    struct error *error = asked || may_match ? inventory_add_metrics(inventory) : NULL;
    return asked ? STEAL(error) : NULL;
}

struct error *inventory_init(struct event_inventory *inventory, const struct inventory_query *query)
{
    *inventory = (struct event_inventory){.pmus = pmu_set_create()};
    unsigned kinds = *query->words ? 0 : ~0U;
    bool wants_markers = query->marked_file != NULL;
    for (char **word = query->words; *word; word++) {
        wants_markers |= strncasecmp(*word, "sdt", 3) == 0;
        kinds |= kinds_of_word(*word) ? kinds_of_word(*word) : ~0U;
    }
    add_generic(inventory);
    add_cache(inventory, KIND_CACHE);
    if (kinds & BIT(PMU_EVENT))
        add_pmus(inventory);
    add_points(inventory);
    if (kinds & BIT(VENDOR))
        add_vendor(inventory, query);
    AUTO_PTR(error_free)
    struct error *closed = kinds & BIT(TRACEPOINT) ? add_tracepoints(inventory) : NULL;
    if (closed && kinds == BIT(TRACEPOINT))
        return STEAL(closed);
    if (closed && !query->names_only)
        notice("tracepoints are not listed: %s", closed->message);
    TRY(add_metrics(inventory, query));
    if (wants_markers && query->list_markers)
        TRY(query->list_markers(query->marked_file, &inventory->arena, &inventory->events));
    TRY(keep_chosen(inventory, query));
    if (!query->names_only)
        try_all(inventory);
    return NULL;
}

void inventory_deinit(struct event_inventory *inventory)
{
    VEC_FREE(&inventory->events);
    metric_library_deinit(&inventory->metrics);
    pmu_set_destroy(inventory->pmus);
    arena_deinit(&inventory->arena);
}

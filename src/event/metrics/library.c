#include "event/metrics/library.h"

#include "base/text.h"
#include "event/generic.h"
#include "event/tables/cpu_id.h"
#include "expr/parser.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

enum {
    MOST_REFERENCE_DEPTH = 32
};

static uint64_t hash_folded(const char *text, uint64_t hash)
{
    for (; *text; text++)
        hash = hash_u64(hash ^ (uint64_t)tolower((unsigned char)*text));
    return hash;
}

static uint64_t metric_key(const char *name, const char *core)
{
    return hash_folded(name, core ? hash_folded(core, 1) : 0);
}

static bool machine_has_pmu_of(const struct metric_machine *machine,
                               const struct table_entry *entry)
{
    if (machine->pmus)
        VEC_FOREACH (pmu, &machine->pmus->pmus)
            if (table_entry_is_on(entry, pmu))
                return true;
    return false;
}

/* `core` is given where each kind of core has its own model. */
static void add_model(struct metric_library *library, const struct table_model *model,
                      const char *core)
{
    struct vendor_metric metric = {.model = model};
    const struct table_entry *entry = &metric.table.entry;
    struct table_entry absent = {0}; /* neighbours are mostly of one PMU, and share its texts */
    for (size_t i = 0; table_metric_at(model, i, &metric.table); i++) {
        if (entry->pmu == absent.pmu && entry->compat == absent.compat)
            continue;
        if (*entry->compat && !machine_has_pmu_of(&library->machine, entry)) {
            absent = *entry;
            continue;
        }
        metric.core = text_after(entry->pmu, "cpu_") ? entry->pmu : core;
        metric.title = metric.core
                           ? arena_printf(&library->arena, "%s [%s]", entry->name, metric.core)
                           : entry->name;
        uint64_t *index = map_at(&library->metric_by_name, metric_key(entry->name, metric.core));
        if (*index)
            continue;
        VEC_PUSH(&library->metrics, metric);
        *index = library->metrics.count;
    }
}

struct error *metric_library_init(struct metric_library *library,
                                  const struct metric_machine *machine)
{
    *library = (struct metric_library){.machine = *machine};
    library->machine.cpu_id = arena_strdup(&library->arena, machine->cpu_id);
    TRY(tables_check());
    const pmu_vec *cores = machine->pmus ? pmu_cores(machine->pmus) : &(pmu_vec){0};
    if (cores->count > 1 && text_after(machine->cpu_id, "0x"))
        VEC_FOREACH (core, cores)
            add_model(library, table_model_of(*core), (*core)->name);
    else if (machine->cores.count)
        VEC_FOREACH (core, &machine->cores)
            add_model(library, table_model_find(core->cpu_id), core->pmu);
    else
        add_model(library, machine->pmus ? table_model_of(NULL) : table_model_find(machine->cpu_id),
                  NULL);
    add_model(library, table_model_common(), NULL);
    return NULL;
}

void metric_library_deinit(struct metric_library *library)
{
    VEC_FREE(&library->metrics);
    VEC_FREE(&library->events);
    map_deinit(&library->metric_by_name);
    map_deinit(&library->event_by_name);
    arena_deinit(&library->arena);
}

struct vendor_metric *metric_named(const struct metric_library *library, const char *name,
                                   const char *core)
{
    uint64_t index = map_get(&library->metric_by_name, metric_key(name, core));
    if (!index)
        return core ? metric_named(library, name, NULL) : NULL;
    return &library->metrics.items[index - 1];
}

bool metric_is_in_group(const struct vendor_metric *metric, const char *group)
{
    size_t wanted = strlen(group), size;
    for (const char *at = metric->table.groups; *at; at += size + (at[size] != 0))
        if ((size = strcspn(at, ";")) == wanted && strncasecmp(at, group, size) == 0)
            return true;
    return false;
}

bool metric_is_percentage(const struct vendor_metric *metric)
{
    return *metric->table.entry.unit == '%' || text_after(metric->table.entry.unit, "percent");
}

struct error *metric_words(struct metric_library *library, const string_vec *lists,
                           string_vec *words)
{
    VEC_FOREACH (list, lists)
        text_split(*list, ",", &library->arena, words);
    if (lists->count && !words->count)
        return error_usage("-M needs the name of a metric or of a group of them");
    return NULL;
}

struct error *metric_library_hint(const struct metric_library *library, struct error *error)
{
    if (table_model_find(library->machine.cpu_id))
        return error;
    return error_hint(error, "the tables do not know the CPU '%s'; those of a newer Linux may",
                      library->machine.cpu_id);
}

static struct error *unknown_metric(const struct metric_library *library, const char *word)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec names = {0};
    struct nearest_name nearest = {.wanted = word};
    VEC_FOREACH (metric, &library->metrics) {
        VEC_PUSH(&names, metric->table.entry.name);
        text_split(metric->table.groups, ";", &arena, &names);
    }
    VEC_FOREACH (name, &names)
        nearest_offer(&nearest, *name);
    struct error *error = error_usage(
        "unknown metric '%s': expected a name from 'sonde list metric metricgroup'", word);
    return metric_library_hint(library, nearest_hint(&nearest, error));
}

struct error *metrics_choose(const struct metric_library *library, const char *word,
                             vendor_metric_vec *chosen)
{
    bool found = false;
    VEC_FOREACH (metric, &library->metrics) {
        if (strcasecmp(word, "all") != 0 && strcasecmp(word, metric->table.entry.name) != 0 &&
            !metric_is_in_group(metric, word))
            continue;
        found = true;
        bool is_new = true;
        VEC_FOREACH (earlier, chosen)
            is_new &= *earlier != metric;
        if (is_new)
            VEC_PUSH(chosen, metric);
    }
    return found ? NULL : unknown_metric(library, word);
}

struct compilation {
    struct metric_library *library;
    struct vendor_metric *metric;
};

static const struct expr *input_for(struct expr_parser *parser, struct metric_library *library,
                                    const char *event)
{
    uint64_t *index = map_at(&library->event_by_name, hash_folded(event, 0));
    if (!*index) {
        VEC_PUSH(&library->events, event);
        *index = library->events.count;
    }
    return formula_input(parser, (uint32_t)*index - 1);
}

/* A bare name in the metric of one kind of core means the event of that kind, if it has one. */
static const char *spell_event(const struct compilation *compilation, const char *word)
{
    const struct metric_machine *machine = &compilation->library->machine;
    const struct generic_event *generic = generic_event_named(word);
    if (!compilation->metric->core || strchr(word, '/') || (generic && generic->tool))
        return word;
    int size = (int)strcspn(word, ":");
    const char *own =
        arena_printf(&compilation->library->arena, "%s/%.*s/%s", compilation->metric->core, size,
                     word, word + size + !!word[size]);
    return machine->count_sources(machine->context, own) ? own : word;
}

/* "EVENT:R" and "PMU/EVENT/R" are the cycles that the event takes to retire. */
static double retirement_latency(struct vendor_metric *metric, const char *word)
{
    const char *slash = strchr(word, '/'), *start = slash ? slash + 1 : word;
    AUTO_FREE char *name = xstrndup(start, strcspn(start, ":,/"));
    struct table_event event;
    size_t index;
    for (size_t end = table_events_named(metric->model, name, &index); index < end; index++)
        if (table_event_at(metric->model, index, &event) && event.latency > 0)
            return event.latency;
    metric->lacks_latency = true;
    return 0;
}

static void compile_value(struct metric_library *library, struct vendor_metric *metric);

static const struct expr *look_up_name(struct expr_parser *parser,
                                       const struct compilation *compilation, const char *word)
{
    struct metric_library *library = compilation->library;
    struct vendor_metric *metric = compilation->metric;
    struct vendor_metric *other = metric_named(library, word, metric->core);
    /* A few metrics are named after the event that they read. */
    if (other && !(other == metric && metric->compiling)) {
        if (other->compiling || library->depth >= MOST_REFERENCE_DEPTH)
            return expr_fail(parser, "metrics refer to each other without end");
        compile_value(library, other);
        metric->lacks_latency |= metric->compiling && other->lacks_latency;
        return other->problem ? expr_fail(parser, other->problem) : other->value.expr;
    }
    if (text_ends_with(word, ":R") || text_ends_with(word, "/R"))
        return formula_number(parser, retirement_latency(metric, word));
    return input_for(parser, library, spell_event(compilation, word));
}

static const struct expr *look_up(struct expr_parser *parser, void *context, enum formula_word kind,
                                  const char *word)
{
    const struct compilation *compilation = context;
    const struct metric_machine *machine = &compilation->library->machine;
    if (kind == FORMULA_NAME)
        return look_up_name(parser, compilation, word);
    if (kind == FORMULA_CPU_ID)
        return formula_number(parser, cpu_id_matches(machine->cpu_id, word));
    if (kind == FORMULA_FACT) {
        double fact = machine->fact(machine->context, word);
        return isnan(fact) ? input_for(parser, compilation->library, word)
                           : formula_number(parser, fact);
    }
    size_t sources = machine->count_sources(machine->context, spell_event(compilation, word));
    if (kind == FORMULA_HAS_EVENT)
        return formula_number(parser, sources > 0);
    return sources ? formula_number(parser, (double)sources)
                   : input_for(parser, compilation->library, word);
}

static void compile_text(struct metric_library *library, struct vendor_metric *metric,
                         const char *text, struct formula *formula)
{
    AUTO_PTR(error_free)
    struct error *error = formula_parse(text, look_up, &(struct compilation){library, metric},
                                        &library->arena, formula);
    if (error)
        metric->problem = arena_printf(&library->arena, "in %s: %s", metric->title, error->message);
}

static void compile_value(struct metric_library *library, struct vendor_metric *metric)
{
    if (metric->value.expr || metric->problem)
        return;
    metric->compiling = true;
    library->depth++;
    compile_text(library, metric, metric->table.formula, &metric->value);
    library->depth--;
    metric->compiling = false;
}

struct error *metric_compile(struct metric_library *library, struct vendor_metric *metric)
{
    compile_value(library, metric);
    if (!metric->problem && *metric->table.threshold && !metric->threshold.expr)
        compile_text(library, metric, metric->table.threshold, &metric->threshold);
    return metric->problem ? error_new("cannot understand the formula %s", metric->problem) : NULL;
}

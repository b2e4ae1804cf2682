#include "count/metric_plan.h"

#include "base/text.h"
#include "count/metric_groups.h"

void metric_plan_deinit(struct metric_plan *plan)
{
    VEC_FREE(&plan->metrics);
    metric_library_deinit(&plan->library);
    this_machine_deinit(&plan->machine);
}

struct metric_chooser {
    struct metric_plan *plan;
    const char *cpu_type;
    struct error *first_refusal;
    size_t refused;
};

static void chooser_deinit(struct metric_chooser *chooser)
{
    error_free(chooser->first_refusal);
}

/* An uncore event counts for the whole machine, whatever the target. */
static bool mixes_machine_and_tasks(struct metric_plan *plan, const struct vendor_metric *metric)
{
    bool of_machine = false, of_tasks = false;
    for (size_t i = 0; i < metric->value.input_count; i++) {
        const char *name = plan->library.events.items[metric->value.inputs[i]];
        const struct event *event = this_machine_counter(&plan->machine, name)->events;
        of_machine |= event->uncore;
        of_tasks |= !event->uncore && !event->tool;
    }
    return of_machine && of_tasks && !plan->machine.counts_cpus;
}

static struct error *check_countable(struct metric_plan *plan, struct vendor_metric *metric)
{
    TRY(metric_compile(&plan->library, metric));
    for (size_t i = 0; i < metric->value.input_count; i++) {
        const char *event = plan->library.events.items[metric->value.inputs[i]];
        const struct machine_counter *counter = this_machine_counter(&plan->machine, event);
        if (counter->count && counter->events->levels_given && plan->one_level)
            return error_new("%s needs '%s', whose level --all-user and --all-kernel override",
                             metric->title, event);
        if (counter->count)
            continue;
        struct error *error =
            error_new("%s needs '%s': %s", metric->title, event, counter->failure);
        if (pmu_cores(plan->library.machine.pmus)->count)
            return error;
        return error_hint(error, "no hardware counters are exposed here; see 'sonde doctor'");
    }
    if (mixes_machine_and_tasks(plan, metric))
        return error_new("%s sets the whole machine's uncore counts against those of its cores, "
                         "so it needs -a",
                         metric->title);
    return NULL;
}

static bool is_planned(const struct metric_plan *plan, const struct vendor_metric *metric)
{
    VEC_FOREACH (planned, &plan->metrics)
        if (planned->node.metric == metric)
            return true;
    return false;
}

/* False if it was left out. */
static bool add_metric(struct metric_chooser *chooser, struct topdown_node node)
{
    struct metric_plan *plan = chooser->plan;
    struct vendor_metric *metric = node.metric;
    if (is_planned(plan, metric))
        return true;
    if (metric->core && chooser->cpu_type && !pmu_name_is(metric->core, chooser->cpu_type))
        return false;
    struct error *error = check_countable(plan, metric);
    if (error) {
        chooser->refused++;
        chooser->first_refusal = error_first(chooser->first_refusal, error);
        return false;
    }
    const char *unit = metric->table.entry.unit;
    VEC_PUSH(&plan->metrics,
             (struct planned_metric){.node = node,
                                     .label = arena_printf(&plan->library.arena, "%s%s%s", unit,
                                                           *unit ? "  " : "", metric->title)});
    return true;
}

static struct error *refusal_of(struct metric_chooser *chooser, const char *what)
{
    if (!chooser->first_refusal)
        return error_usage("%s has no metric for cores of the type '%s'", what, chooser->cpu_type);
    return error_context(STEAL(chooser->first_refusal), "cannot count %s", what);
}

/* Adds what can be counted of one word or of the tree, which must be something. */
static struct error *add_nodes(struct metric_plan *plan, const topdown_vec *nodes, const char *what,
                               const char *cpu_type, bool quiet)
{
    AUTO(chooser_deinit) struct metric_chooser chooser = {.plan = plan, .cpu_type = cpu_type};
    bool any = false;
    int dropped_level = 0; /* the parts of a node go with it */
    VEC_FOREACH (node, nodes) {
        if (dropped_level && node->level > dropped_level)
            continue;
        bool added = add_metric(&chooser, *node);
        dropped_level = added ? 0 : node->level;
        any |= added;
    }
    if (!any)
        return refusal_of(&chooser, what);
    if (chooser.refused && !quiet)
        notice("left out %zu of the metrics of %s; the first: %s", chooser.refused, what,
               chooser.first_refusal->message);
    return NULL;
}

static struct error *choose_topdown(const struct metric_plan *plan,
                                    const struct metric_request *request, topdown_vec *nodes)
{
    TRY(topdown_tree(&plan->library, request->topdown_level < 0 ? 1 : request->topdown_level,
                     nodes));
    if (request->as_tree)
        return NULL;
    int deepest = 0;
    size_t kept = 0;
    VEC_FOREACH (node, nodes)
        deepest = MAX(deepest, node->level);
    VEC_FOREACH (node, nodes)
        if (node->level == deepest)
            nodes->items[kept++] = (struct topdown_node){.metric = node->metric};
    nodes->count = kept;
    return NULL;
}

static struct error *choose_metrics(struct metric_plan *plan, const struct metric_request *request,
                                    const char *cpu_type, bool quiet)
{
    AUTO_VEC topdown_vec nodes = {0};
    if (request->topdown) {
        TRY(choose_topdown(plan, request, &nodes));
        TRY(add_nodes(plan, &nodes, "--topdown", cpu_type, quiet));
    }
    AUTO_VEC string_vec words = {0};
    TRY(metric_words(&plan->library, &request->names, &words));
    VEC_FOREACH (word, &words) {
        AUTO_VEC vendor_metric_vec metrics = {0};
        TRY(metrics_choose(&plan->library, *word, &metrics));
        nodes.count = 0;
        VEC_FOREACH (metric, &metrics)
            VEC_PUSH(&nodes, (struct topdown_node){.metric = *metric});
        TRY(add_nodes(plan, &nodes, *word, cpu_type, quiet));
    }
    return NULL;
}

struct error *metric_plan_init(struct metric_plan *plan, const struct metric_request *request,
                               const struct target *target, const char *cpu_type, bool quiet,
                               struct event_list *list)
{
    *plan = (struct metric_plan){.machine = {.list = list,
                                             .counts_cpus = target->kind == TARGET_CPUS,
                                             .cpus = &target->cpus},
                                 .one_level = request->one_level,
                                 .first_event = list->events.count};
    TRY(this_machine_library(&plan->machine, &plan->library));
    TRY(choose_metrics(plan, request, cpu_type, quiet));
    VEC_FOREACH (planned, &plan->metrics) {
        if (planned->node.metric->lacks_latency && !quiet) {
            notice("%s " LACKS_LATENCY, planned->node.metric->title);
            break;
        }
    }
    metric_groups_place(plan, request);
    plan->end_event = list->events.count;
    return NULL;
}

/* A metric is exact only if its events ran at the same time, so those on a core's counters make a
 * weak group. Each further group takes time from the others, so a metric joins any that has all
 * of its events. The rest are counted once, for all the metrics that read them. */
#include "count/metric_groups.h"

#include "base/file.h"
#include "base/text.h"

enum {
    USUAL_COUNTERS = 7, /* of Arm's cores; AMD's have 6 */
    SLOTS_CONFIG = 0x400,
    FIRST_SHARE_UMASK = 0x80, /* Intel's topdown-* events: shares of the slots, not counters */
    SHARE_COUNT = 8,
};

/* Ids are indexes of the library's events. */
struct metric_needs {
    struct planned_metric *planned;
    u32_vec all, grouped;
    const struct metric_needs *host; /* whose group it reads */
    uint32_t leader;                 /* of its own group */
};

struct metric_placer {
    struct metric_plan *plan;
    const struct metric_request *request;
    struct event_list *list;
    uint32_t *shared, *anywhere; /* by id: a logical event plus one */
    bool watchdog;
};

static const struct machine_counter *counter_of(const struct metric_placer *placer, uint32_t id)
{
    return this_machine_counter(&placer->plan->machine, placer->plan->library.events.items[id]);
}

static bool is_on_one_core_pmu(const struct metric_placer *placer,
                               const struct machine_counter *counter)
{
    if (counter->count != 1 || !counter->events->pmu)
        return false;
    const struct pmu *pmu = pmu_named(placer->list->pmus, counter->events->pmu);
    return pmu && pmu->core;
}

static const struct machine_counter *slots_of(const struct metric_placer *placer, const char *pmu)
{
    AUTO_FREE char *text = xasprintf("%s/slots/", pmu);
    return this_machine_counter(&placer->plan->machine, text);
}

/* 0 for slots, from 1 for a share of them, and -1 for any other event. */
static int slots_position(const struct metric_placer *placer, const struct machine_counter *counter)
{
    const struct event *event = counter->events;
    uint64_t config = event->attr.config, share = (config >> 8) - FIRST_SHARE_UMASK;
    if ((config != SLOTS_CONFIG && (config & 0xff || share >= SHARE_COUNT)) ||
        event->levels_given || !is_on_one_core_pmu(placer, counter) ||
        !slots_of(placer, event->pmu)->count)
        return -1;
    return config == SLOTS_CONFIG ? 0 : (int)share + 1;
}

static size_t position_in(const u32_vec *ids, uint32_t id)
{
    size_t position = 0;
    while (position < ids->count && ids->items[position] != id)
        position++;
    return position;
}

static bool has_id(const u32_vec *ids, uint32_t id)
{
    return position_in(ids, id) < ids->count;
}

static void add_inputs(const struct formula *formula, u32_vec *ids)
{
    for (size_t i = 0; i < formula->input_count; i++)
        if (!has_id(ids, formula->inputs[i]))
            VEC_PUSH(ids, formula->inputs[i]);
}

static bool wants_threshold(const struct metric_placer *placer, const struct vendor_metric *metric)
{
    if (placer->request->no_threshold ||
        (placer->watchdog && text_equals(metric->table.constraint, "NO_THRESHOLD_AND_NMI")))
        return false;
    for (size_t i = 0; i < metric->threshold.input_count; i++)
        if (!counter_of(placer, metric->threshold.inputs[i])->count)
            return false;
    return true;
}

static bool may_group(const struct metric_placer *placer, const struct vendor_metric *metric,
                      size_t size)
{
    const char *constraint = metric->table.constraint;
    unsigned counters = table_model_counters(metric->model);
    if (placer->request->no_group || size < 2 || size > (counters ? counters : USUAL_COUNTERS))
        return false;
    if (text_ends_with(constraint, "_SMT"))
        return this_machine_fact(&placer->plan->machine, "#SMT_on") == 0;
    return text_ends_with(constraint, "_NMI") ? !placer->watchdog : !*constraint;
}

static void find_needs(const struct metric_placer *placer, struct metric_needs *needs)
{
    const struct vendor_metric *metric = needs->planned->node.metric;
    add_inputs(&metric->value, &needs->all);
    if (wants_threshold(placer, metric))
        add_inputs(&metric->threshold, &needs->all);
    const char *pmu = NULL;
    VEC_FOREACH (id, &needs->all) {
        const struct machine_counter *counter = counter_of(placer, *id);
        if (!is_on_one_core_pmu(placer, counter) || slots_position(placer, counter) >= 0)
            continue;
        pmu = pmu ? pmu : counter->events->pmu;
        if (text_equals(pmu, counter->events->pmu))
            VEC_PUSH(&needs->grouped, *id);
    }
    if (!may_group(placer, metric, needs->grouped.count))
        needs->grouped.count = 0;
}

/* Returns its `logical`. */
static uint32_t append(struct metric_placer *placer, const struct machine_counter *counter)
{
    uint32_t logical = (uint32_t)placer->list->events.count;
    for (size_t i = 0; i < counter->count; i++) {
        struct event event = counter->events[i];
        event.logical = logical;
        event.leader = logical + (uint32_t)i;
        event.group_size = 1;
        event.group_name = NULL;
        VEC_PUSH(&placer->list->events, event);
    }
    return logical;
}

static void make_group(struct event_list *list, uint32_t leader, bool weak)
{
    for (size_t i = leader; i < list->events.count; i++) {
        struct event *member = &list->events.items[i];
        member->leader = leader;
        member->group_size = (uint32_t)list->events.count - leader;
        member->group_name = "";
        member->weak_group = weak;
    }
}

/* The shares open only under slots, which one counter alone can count. So they all have one group,
 * which holds nothing else and is never split. */
static void place_slots(struct metric_placer *placer, const struct metric_needs *needs,
                        size_t count)
{
    const struct machine_counter *members[1 + SHARE_COUNT] = {0};
    AUTO_VEC u32_vec ids = {0};
    for (size_t i = 0; i < count; i++) {
        VEC_FOREACH (id, &needs[i].all) {
            int position = slots_position(placer, counter_of(placer, *id));
            if (position < 0)
                continue;
            members[position] = counter_of(placer, *id);
            VEC_PUSH(&ids, *id);
        }
    }
    if (!ids.count)
        return;
    if (!members[0])
        members[0] = slots_of(placer, counter_of(placer, ids.items[0])->events->pmu);
    uint32_t logicals[COUNT_OF(members)] = {0};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (members[i])
            logicals[i] = append(placer, members[i]);
    make_group(placer->list, logicals[0], false);
    VEC_FOREACH (id, &ids)
        placer->anywhere[*id] = placer->shared[*id] =
            logicals[slots_position(placer, counter_of(placer, *id))] + 1;
}

static bool includes(const u32_vec *whole, const u32_vec *part)
{
    VEC_FOREACH (id, part)
        if (!has_id(whole, *id))
            return false;
    return true;
}

/* The largest group that has all of its events, or the first of equals. That one has no other. */
static const struct metric_needs *host_of(const struct metric_needs *own,
                                          const struct metric_needs *needs, size_t count)
{
    const struct metric_needs *best = NULL;
    for (const struct metric_needs *other = needs; other < needs + count; other++)
        if ((!best || other->grouped.count > best->grouped.count) &&
            includes(&other->grouped, &own->grouped))
            best = other;
    return best;
}

static void place_group(struct metric_placer *placer, struct metric_needs *needs)
{
    needs->leader = (uint32_t)placer->list->events.count;
    VEC_FOREACH (id, &needs->grouped)
        placer->anywhere[*id] = append(placer, counter_of(placer, *id)) + 1;
    make_group(placer->list, needs->leader, true);
}

static void place_others(struct metric_placer *placer, const struct metric_needs *needs)
{
    const struct metric_request *request = placer->request;
    VEC_FOREACH (id, &needs->all) {
        if (has_id(&needs->grouped, *id) || placer->shared[*id])
            continue;
        if (request->no_merge || !placer->anywhere[*id])
            placer->anywhere[*id] = append(placer, counter_of(placer, *id)) + 1;
        placer->shared[*id] = placer->anywhere[*id];
    }
}

static uint32_t *locate(const struct metric_placer *placer, const struct metric_needs *needs,
                        const struct formula *formula)
{
    uint32_t *events =
        ARENA_ARRAY(&placer->plan->library.arena, uint32_t, formula->input_count + 1);
    for (size_t i = 0; i < formula->input_count; i++) {
        uint32_t id = formula->inputs[i];
        const struct metric_needs *host = needs->host;
        if (host && has_id(&host->grouped, id))
            events[i] = host->leader + (uint32_t)position_in(&host->grouped, id);
        else /* 0 less 1 is NOT_PLANNED */
            events[i] = (placer->shared[id] ? placer->shared[id] : placer->anywhere[id]) - 1;
    }
    return events;
}

void metric_groups_place(struct metric_plan *plan, const struct metric_request *request)
{
    size_t count = plan->metrics.count, id_count = plan->library.events.count;
    AUTO_FREE uint32_t *places = NEW_ARRAY(uint32_t, 2 * id_count + 1);
    AUTO_FREE struct metric_needs *needs = NEW_ARRAY(struct metric_needs, count);
    struct metric_placer placer = {.plan = plan,
                                   .request = request,
                                   .list = plan->machine.list,
                                   .shared = places,
                                   .anywhere = places + id_count,
                                   .watchdog =
                                       file_read_number(0, "/proc/sys/kernel/nmi_watchdog") > 0};
    for (size_t i = 0; i < count; i++) {
        needs[i].planned = &plan->metrics.items[i];
        find_needs(&placer, &needs[i]);
    }
    place_slots(&placer, needs, count);
    for (struct metric_needs *own = needs; own < needs + count; own++) {
        if (own->grouped.count)
            own->host = request->no_merge ? own : host_of(own, needs, count);
        if (own->host == own)
            place_group(&placer, own);
    }
    for (size_t i = 0; i < count; i++)
        place_others(&placer, &needs[i]);
    /* A metric that is a constant still needs a row to stand in. */
    if (placer.list->events.count == plan->first_event)
        append(&placer, this_machine_counter(&plan->machine, "duration_time"));
    for (struct metric_needs *own = needs; own < needs + count; own++) {
        const struct vendor_metric *metric = own->planned->node.metric;
        own->planned->value_events = locate(&placer, own, &metric->value);
        own->planned->threshold_events = locate(&placer, own, &metric->threshold);
    }
    for (size_t i = 0; i < count; i++) {
        VEC_FREE(&needs[i].all);
        VEC_FREE(&needs[i].grouped);
    }
}

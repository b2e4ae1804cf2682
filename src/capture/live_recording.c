#include "capture/live_recording.h"

#include "base/sort.h"
#include "perfdata/host_features.h"
#include "perfdata/tracing_data.h"

/* Makes the last event a member of the group of the one before it. */
static void join_group(struct recording *recording)
{
    struct recording_event **last = &VEC_LAST(&recording->events);
    struct recording_event *leader = recording->events.items[last[-1]->leader];
    (*last)->leader = leader->index;
    (*last)->member_count = 0;
    leader->member_count = (*last)->index - leader->index + 1;
    if (!leader->group_name)
        leader->group_name = "{anon_group}";
}

struct recording_event *live_recording_copy(struct recording *recording,
                                            const struct recording_event *event)
{
    struct recording_event *copy = recording_add_event(recording, &event->attr, event->name);
    copy->group_name = event->group_name;
    copy->tracepoint = event->tracepoint;
    copy->notes = event->notes;
    VEC_FOREACH (id, &event->ids)
        recording_add_id(recording, copy, *id);
    if (event->leader != event->index)
        join_group(recording);
    return copy;
}

/* Readers give a member that only counts the samples of its group, so it must describe them. */
static void describe_members(struct recording *recording)
{
    VEC_FOREACH (sampler, &recording->events) {
        const struct perf_event_attr *from = &(*sampler)->attr.base;
        if (!from->sample_period || !(from->sample_type & PERF_SAMPLE_READ))
            continue;
        VEC_FOREACH (member, &recording->events) {
            struct perf_event_attr *attr = &(*member)->attr.base;
            if ((*member)->leader != (*sampler)->leader || attr->sample_period)
                continue;
            attr->sample_type = from->sample_type;
            attr->branch_sample_type = from->branch_sample_type;
            attr->sample_regs_user = from->sample_regs_user;
            attr->sample_regs_intr = from->sample_regs_intr;
            attr->sample_stack_user = from->sample_stack_user;
            attr->sample_max_stack = from->sample_max_stack;
            (*member)->has_stack_overflow = (*sampler)->has_stack_overflow;
        }
    }
}

struct error *live_recording_init(struct recording *recording, const struct counters *counters,
                                  const struct map *set_by_id, char *const *command_line)
{
    AUTO_VEC VEC(struct keyed) ids = {0};
    MAP_FOREACH (slot, set_by_id)
        VEC_PUSH(&ids, (struct keyed){slot->key, slot->value - 1});
    sort_keyed(ids.items, ids.count);

    recording->name = "the live recording";
    for (size_t i = 0; i < counters->sets.count; i++) {
        const struct counter_set *set = &counters->sets.items[i];
        if (!set->counters.count || set->twin_of)
            continue;
        struct recording_event *event = recording_add_event(recording, &set->full_attr, set->name);
        event->tracepoint = set->event->tracepoint;
        event->notes = set->event->notes;
        event->has_stack_overflow = set->stack_copy_limit;
        VEC_FOREACH (id, &ids) {
            const struct counter_set *owner = &counters->sets.items[id->value];
            if ((owner == set || owner->twin_of == i + 1) && id->key >= owner->first_id)
                recording_add_id(recording, event, id->key);
        }
        if (set->leader != i)
            join_group(recording);
        else if (set->event->group_name && *set->event->group_name)
            event->group_name = set->event->group_name;
    }
    describe_members(recording);
    recording_describe_machine(recording, command_line ? command_line : (char *const[]){NULL});
    recording->origin.live = true;
    return recording_load_formats(recording);
}

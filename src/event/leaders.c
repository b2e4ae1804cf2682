#include "event/leaders.h"

#include "event/pmu.h"

struct leader_rule {
    const char *name; /* of the leader, in the PMUs that have the rule */
    uint64_t config;
    uint64_t follower_mask, follower_config;
    bool is_topdown;
};

static const struct leader_rule rules[] = {
    {.name = "slots",
     .config = 0x0400,
     .follower_mask = 0xf0ff,
     .follower_config = 0x8000,
     .is_topdown = true},
    {.name = "mem-loads-aux", .config = 0x8203, .follower_mask = 0xffff, .follower_config = 0x01cd},
};

typedef VEC(struct event) event_vec;

struct regrouping {
    struct event_list *list;
    const struct leader_rule *rule;
    const struct pmu *pmu;
    event_vec old;
    bool *placed; /* by index in `old` */
};

static bool leads(const struct regrouping *job, const struct event *event)
{
    return event->attr.type == job->pmu->type && event->attr.config == job->rule->config;
}

static bool follows(const struct regrouping *job, const struct event *event)
{
    const struct leader_rule *rule = job->rule;
    return event->attr.type == job->pmu->type &&
           (event->attr.config & rule->follower_mask) == rule->follower_config &&
           (rule->is_topdown || event->attr.precise_ip || event->precise_max);
}

static bool same_levels(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
    return a->exclude_user == b->exclude_user && a->exclude_kernel == b->exclude_kernel;
}

/* The top-down events are fractions of `slots`, so they all count at its levels. */
static bool may_join(const struct regrouping *job, const event_vec *group, const struct event *lone)
{
    if (lone->group_name || lone->group_size > 1 || !(leads(job, lone) || follows(job, lone)))
        return false;
    VEC_FOREACH (member, group)
        if ((leads(job, member) || follows(job, member)) &&
            (member->attr.config == lone->attr.config || !same_levels(&member->attr, &lone->attr)))
            return false;
    return true;
}

static struct event new_leader(const struct regrouping *job, const struct event *follower)
{
    struct arena *arena = &job->list->arena;
    struct event leader = *follower;
    leader.attr.config = job->rule->config;
    leader.attr.config1 = 0;
    leader.logical = UINT32_MAX;
    leader.scale = 1;
    leader.unit = "";
    leader.logical_name = job->rule->name;
    leader.name = leader.cpu_count ? arena_printf(arena, "%s/%s/", job->pmu->name, job->rule->name)
                                   : job->rule->name;
    if (leader.attr.exclude_user != leader.attr.exclude_kernel) {
        const char *level = leader.attr.exclude_user ? "k" : "u";
        leader.name = event_name_with_modifiers(arena, leader.name, level);
        leader.logical_name = event_name_with_modifiers(arena, leader.logical_name, level);
    }
    return leader;
}

static void move_member(event_vec *group, size_t from, size_t to)
{
    struct event member = group->items[from];
    memmove(group->items + to + 1, group->items + to, (from - to) * sizeof member);
    group->items[to] = member;
}

static void never_sample(struct event *event)
{
    event->counts_only = true;
    event->precise_max = false;
    event->attr.precise_ip = 0;
}

static void put_leader_first(const struct regrouping *job, event_vec *group)
{
    size_t leader = group->count, follower = group->count;
    for (size_t i = group->count; i--;) {
        leader = leads(job, &group->items[i]) ? i : leader;
        follower = follows(job, &group->items[i]) ? i : follower;
    }
    bool has_followers = follower < group->count;
    if (leader == group->count && has_followers) {
        struct event added = new_leader(job, &group->items[follower]);
        VEC_PUSH(group, added);
    }
    if (leader == group->count)
        return;
    struct event *members = group->items;
    struct event first = members[0];
    members[0].attr.pinned = members[0].attr.exclusive = 0;
    move_member(group, leader, 0);
    members[0].attr.pinned = first.attr.pinned;
    members[0].attr.exclusive = first.attr.exclusive;
    members[0].sample_read |= first.sample_read || (has_followers && job->rule->is_topdown);
    if (has_followers)
        never_sample(&members[0]);
    for (size_t i = 1, kept = 1; i < group->count; i++) {
        if (!follows(job, &members[i]))
            continue;
        members[i].needs_leader = true;
        if (job->rule->is_topdown)
            never_sample(&members[i]);
        /* They stay with their leader when a weak group is split. */
        if (first.weak_group)
            move_member(group, i, kept++);
    }
}

static void take_group(struct regrouping *job, size_t start, event_vec *group)
{
    for (size_t i = start; i < start + job->old.items[start].group_size; i++) {
        VEC_PUSH(group, job->old.items[i]);
        job->placed[i] = true;
    }
}

static void place_group(struct regrouping *job, size_t start)
{
    AUTO_VEC event_vec group = {0};
    take_group(job, start, &group);
    bool gathers = false;
    VEC_FOREACH (member, &group)
        gathers |= job->rule->is_topdown && (leads(job, member) || follows(job, member));
    for (size_t i = start; gathers && i < job->old.count; i++)
        if (!job->placed[i] && may_join(job, &group, &job->old.items[i]))
            take_group(job, i, &group);
    const char *name = group.items[0].group_name;
    put_leader_first(job, &group);
    uint32_t leader = (uint32_t)job->list->events.count;
    VEC_FOREACH (member, &group) {
        member->leader = leader;
        member->group_size = (uint32_t)group.count;
        member->group_name = !name && group.count > 1 ? "" : name;
        VEC_PUSH(&job->list->events, *member);
    }
}

static void regroup(struct regrouping *job, size_t first)
{
    struct event_list *list = job->list;
    size_t count = list->events.count - first;
    for (size_t i = 0; i < count; i++) {
        struct event *event = &list->events.items[first + i];
        event->written_at = event->written_at ? event->written_at : event->logical + 1;
        VEC_PUSH(&job->old, *event);
    }
    AUTO_FREE bool *placed = job->placed = NEW_ARRAY(bool, count);
    list->events.count = first;
    for (size_t i = 0; i < count; i++)
        if (!placed[i])
            place_group(job, i);
    VEC_FREE(&job->old);

    AUTO_FREE uint32_t *moved_to = NEW_ARRAY(uint32_t, count); /* by old logical index, plus one */
    for (uint32_t i = (uint32_t)first; i < list->events.count; i++) {
        uint32_t *logical = &list->events.items[i].logical;
        if (*logical != UINT32_MAX && !moved_to[*logical - first])
            moved_to[*logical - first] = i + 1;
        *logical = *logical == UINT32_MAX ? i : moved_to[*logical - first] - 1;
    }
}

static bool rule_applies(const struct regrouping *job, size_t first)
{
    struct pmu_alias alias;
    for (size_t i = first; i < job->list->events.count; i++) {
        const struct event *event = &job->list->events.items[i];
        if (leads(job, event) || follows(job, event))
            return pmu_read_alias(job->pmu, job->rule->name, &job->list->arena, &alias);
    }
    return false;
}

void event_list_add_leaders(struct event_list *list, size_t first)
{
    if (!list->pmus)
        return;
    VEC_FOREACH (core, pmu_cores(list->pmus)) {
        for (size_t i = 0; i < COUNT_OF(rules); i++) {
            struct regrouping job = {.list = list, .rule = &rules[i], .pmu = *core};
            if (rule_applies(&job, first))
                regroup(&job, first);
        }
    }
}

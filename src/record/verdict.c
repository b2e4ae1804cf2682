#include "record/verdict.h"

#include "capture/counter_totals.h"
#include "perfdata/core_kinds.h"
#include "perfdata/wait_mark.h"

void verdict_init(struct profile_health *health, const struct record_encoder *encoder)
{
    const struct recording *recording = &encoder->recording;
    const struct logical_event *logical =
        recording_logical_events(recording, false, &health->arena);
    health_read_stack_method(health, recording);
    health->branch_depth = recording_core_traits(recording).branch_depth;
    health->judged_as = ARENA_ARRAY(&health->arena, uint32_t, recording->events.count);
    for (size_t i = 0; i < recording->events.count; i++) {
        health->judged_as[i] = logical[i].first < i ? health->judged_as[logical[i].first]
                                                    : (uint32_t)health->events.count;
        if (logical[i].first == i)
            health_add_event(health, recording->events.items[i], logical[i].name,
                             logical[i].is_partial);
    }
}

void verdict_count(struct profile_health *health, const struct encoded_event *event,
                   const struct sample *sample, const struct callchain *chain)
{
    struct event_health *all = &health->all;
    struct event_health *judged = &health->events.items[health->judged_as[event->in_file->index]];
    struct health_amount amount = {1, MAX(sample->period, 1)};
    if (gap_mark_label(sample->ip)) {
        judged->gaps[sample->ip - GAP_MARK] += amount.weight;
        return;
    }
    health_amount_add(wait_mark_label(sample->ip) ? &judged->waits : &judged->sampled, amount);
    if (!wait_mark_label(sample->ip))
        period_sums_add(&judged->periods, (struct period_sums){.count = 1,
                                                               .sum = sample->period,
                                                               .squares = (double)sample->period *
                                                                          (double)sample->period});
    judged->blind_waits += sample->ip == WAIT_MARK + WAIT_BLOCKED_UNSEEN ? amount.weight : 0;
    health_amount_add(&all->sampled, (struct health_amount){1, 1});
    if (judged->by_branch_records)
        health_amount_add(sample->branch_count < health->branch_depth
                              ? &judged->unchecked
                              : &judged->stacks[UNWIND_BRANCHES_FULL],
                          amount);
    if (!chain || !chain->count)
        return;
    uint64_t end = chain->words[chain->count - 1] - UNWIND_CUT_MARK;
    health_amount_add(&judged->stacks[end < UNWIND_END_COUNT ? end : UNWIND_WHOLE], amount);
}

static void add_multiplexing(struct profile_health *health, struct live_capture *live)
{
    VEC_FOREACH (event, &live_source(live)->recording->events) {
        const struct counter_set *set = live_counter_set(live, (*event)->index);
        struct counter_totals totals = counter_totals_read(set, live_target(live));
        if (totals.multiplexed)
            VEC_PUSH(&health->multiplexed,
                     (struct multiplexed_event){set->name,
                                                (double)totals.running / (double)totals.enabled});
    }
}

void verdict_warn(struct profile_health *health, struct live_capture *live)
{
    struct live_losses losses = live_losses(live);
    health->lost = losses.samples;
    health->loss_counts = losses.loss_counts;
    if (!losses.overflowed)
        health->loss_remedy = "the timer or PMU cannot keep up, so sample less often";
    else if (losses.ring_limited)
        health->loss_remedy = "sample less often, or allow larger rings with 'ulimit -l'";
    add_multiplexing(health, live);
    AUTO_VEC string_vec problems = {0};
    health_problems(health, &problems);
    health_warn_of(&problems, "");
}

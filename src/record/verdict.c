#include "record/verdict.h"

#include "capture/counter_totals.h"

static void add_events(struct profile_health *health, struct live_capture *live)
{
    health->counts_all = true;
    VEC_FOREACH (event, &live_source(live)->recording->events) {
        const struct counter_set *set = live_counter_set(live, (*event)->index);
        health->counts_all &= !set->attr.freq && set->attr.sample_period <= 1;
        struct counter_totals totals = counter_totals_read(set, live_target(live));
        if (totals.multiplexed)
            VEC_PUSH(&health->multiplexed,
                     (struct multiplexed_event){set->name,
                                                (double)totals.running / (double)totals.enabled});
    }
}

void verdict_warn(struct record_verdict *verdict, struct live_capture *live)
{
    struct profile_health *health = &verdict->health;
    struct live_losses losses = live_losses(live);
    health->lost = losses.samples;
    add_events(health, live);
    AUTO_VEC string_vec problems = {0};
    health_problems(health, &problems);
    if (losses.samples && !losses.overflowed)
        VEC_PUSH(&problems, "the timer or PMU cannot keep up, so sample less often");
    else if (losses.samples)
        VEC_PUSH(&problems, losses.ring_limited
                                ? "sample less often, or allow larger rings with 'ulimit -l'"
                                : "sample less often, or enlarge the rings with -m");
    loss_counts_describe(&losses.loss_counts, &health->arena, &problems);
    if (verdict->lacks_blocking_stacks)
        VEC_PUSH(&problems, "waiting time is per thread, without the stacks that blocked, which "
                            "need CAP_PERFMON or kernel.perf_event_paranoid=1");
    health_warn_of(&problems, "");
}

#include "capture/coverage/pacer.h"

#include "base/clock.h"

#define FIRST_REPEAT_NS (10 * NS_PER_MS)
#define LAST_REPEAT_NS (4 * NS_PER_S)

enum {
    MOST_TWINNED_COUNTERS = 4096
};

void pacer_plan(struct counters *counters)
{
    const struct target *target = counters->target;
    /* So large a target has its first samples in a moment, and is slow to attach to twice. */
    bool is_large = target->threads.count * target->cpus.count > MOST_TWINNED_COUNTERS;
    for (size_t i = 0, count = counters->sets.count; i < count; i++) {
        struct counter_set *set = &counters->sets.items[i];
        set->attr.sample_freq =
            MIN(set->attr.sample_freq, is_large ? PACED_FREQUENCY : PACED_FIRST_FREQUENCY);
        if (set->attr.sample_freq <= PACED_FREQUENCY)
            continue;
        struct counter_set twin = *set;
        twin.attr.sample_freq = PACED_FREQUENCY;
        twin.leader = (uint32_t)counters->sets.count;
        twin.twin_of = (uint32_t)i + 1;
        twin.dormant = true;
        VEC_PUSH(&counters->sets, twin);
    }
}

/* Returns whether there are any. */
static bool switch_twins(struct rate_pacer *pacer, bool slow)
{
    bool any = false;
    VEC_FOREACH (twin, &pacer->counters->sets) {
        if (!twin->twin_of)
            continue;
        struct counter_set *fast = &pacer->counters->sets.items[twin->twin_of - 1];
        counters_set_dormant(slow ? fast : twin, true);
        counters_set_dormant(slow ? twin : fast, false);
        any = true;
    }
    return any;
}

void pacer_run(struct rate_pacer *pacer, bool needs_speed)
{
    bool slow = pacer->samples >= PACED_FIRST_SAMPLES && !needs_speed;
    /* A thread that is being forked at the switch may get the old state, and pass it on. */
    if (slow != pacer->is_slow)
        pacer->repeat_pause = FIRST_REPEAT_NS;
    else if (pacer->repeat_at && clock_ns(CLOCK_MONOTONIC) >= pacer->repeat_at)
        pacer->repeat_pause *= 4;
    else
        return;
    if (!switch_twins(pacer, slow))
        return;
    pacer->is_slow = slow;
    pacer->repeat_at =
        pacer->repeat_pause > LAST_REPEAT_NS ? 0 : clock_ns(CLOCK_MONOTONIC) + pacer->repeat_pause;
}

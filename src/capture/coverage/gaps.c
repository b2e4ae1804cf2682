#include "capture/coverage/gaps.h"

#include "base/clock.h"
#include "base/memory.h"

/* The time of reaped children comes in steps of 10 ms, and a running thread's lags by a tick. */
#define LEAST_GAP_NS ((int64_t)(25 * NS_PER_MS))
#define LAG_NS ((int64_t)(4 * NS_PER_MS))

enum {
    LEAST_GAP_PERIODS = 10,
    LEAST_PERCENT = 5,
    LEAST_ORDINARY_PERCENT = 10 /* every program switches, and calls the kernel */
};

static int64_t scaled(int64_t time, int64_t part, int64_t whole)
{
    return whole > 0 ? (int64_t)((double)time * (double)MIN(part, whole) / (double)whole) : 0;
}

static int64_t take(int64_t *from, int64_t most)
{
    int64_t taken = MAX(MIN(*from, most), 0);
    *from -= taken;
    return taken;
}

static enum gap_cause first_seen(const struct time_balance *balance, const enum gap_cause *causes)
{
    while (*causes != GAP_UNKNOWN && !balance->seen[*causes])
        causes++;
    return *causes;
}

static void drop_noise(const struct time_balance *balance, struct time_gaps *gaps)
{
    int64_t running_threads = balance->charged / MAX(balance->elapsed, 1) + 1;
    int64_t least = LEAST_GAP_NS + LEAST_GAP_PERIODS * balance->period + running_threads * LAG_NS;
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++) {
        bool ordinary = cause == GAP_SWITCHING || cause == GAP_KERNEL || cause == GAP_UNKNOWN;
        int64_t share =
            balance->charged / 100 * (ordinary ? LEAST_ORDINARY_PERCENT : LEAST_PERCENT);
        if (gaps->by_cause[cause] < MAX(least, share))
            gaps->by_cause[cause] = 0;
    }
}

struct time_gaps gaps_find(const struct time_balance *balance)
{
    static const enum gap_cause untracked_causes[] = {GAP_PRIVILEGED, GAP_NEW_CPU,
                                                      GAP_MISSED_THREADS, GAP_UNKNOWN};
    static const enum gap_cause tracked_causes[] = {GAP_LOST, GAP_THROTTLED, GAP_DISPLACED,
                                                    GAP_UNKNOWN};
    struct time_gaps gaps = {0};
    int64_t charged = balance->charged, left = MAX(charged - balance->sampled, 0), in_kernel = 0;
    int64_t user = charged - MIN(balance->system, charged);
    bool user_only = balance->user_only, asked = user_only && !balance->kernel_denied;

    enum gap_cause cause = first_seen(balance, untracked_causes);
    if (cause != GAP_UNKNOWN || !user_only) {
        int64_t untracked = take(&left, charged - balance->tracked);
        gaps.excluded = asked ? untracked - scaled(untracked, user, charged) : 0;
        gaps.by_cause[cause != GAP_UNKNOWN ? cause : GAP_SWITCHING] = untracked - gaps.excluded;
    }
    if (user_only)
        in_kernel = take(&left, scaled(balance->system, balance->tracked, charged));
    /* Where something else would explain what is left, take only the average remainder. */
    cause = first_seen(balance, tracked_causes);
    int64_t unfinished = balance->passing_threads * balance->period / 2;
    if (asked)
        unfinished = scaled(unfinished, user, charged);
    else if (!user_only && cause == GAP_UNKNOWN)
        unfinished = MAX(unfinished, balance->counters * balance->period);
    gaps.by_cause[GAP_SHORT_THREADS] = take(&left, unfinished);
    if (user_only && (cause == GAP_UNKNOWN || cause == GAP_DISPLACED))
        in_kernel += left;
    else
        gaps.by_cause[cause] = cause == GAP_UNKNOWN ? left - balance->stolen : left;
    *(asked ? &gaps.excluded : &gaps.by_cause[GAP_KERNEL]) += in_kernel;
    drop_noise(balance, &gaps);
    return gaps;
}

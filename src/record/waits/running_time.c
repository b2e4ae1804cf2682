#include "record/waits/running_time.h"

#include "base/clock.h"
#include "perfdata/wait_mark.h"

/* In periods of the clock. */
enum {
    HEAVIEST_SAMPLE =
        16, /* threads that share a clock seldom go for so long without its striking */
    LEAST_IN_KERNEL = 2,
    CHANCE_SHORTFALL = 16 /* of the samples of brief threads */
};

struct thread_time {
    int64_t unsampled; /* its turns that were added, less the weights that were told */
    bool was_sampled;
    struct unsampled_time last; /* its last sample in the program that it runs, or all zero */
    u64_vec chain;
};

static void thread_time_destroy(struct thread_time *account)
{
    VEC_FREE(&account->chain);
    free(account);
}

void running_time_deinit(struct running_time *running)
{
    MAP_FOREACH (slot, &running->threads)
        thread_time_destroy(map_slot_pointer(slot));
    map_deinit(&running->threads);
}

static struct thread_time *account_of(struct running_time *running, int32_t tid)
{
    struct thread_time *account = map_get_pointer(&running->threads, (uint32_t)tid);
    if (!account)
        map_set_pointer(&running->threads, (uint32_t)tid, account = NEW(struct thread_time));
    return account;
}

static int64_t period_of(const struct perf_event_attr *clock)
{
    return (int64_t)(clock->freq ? NS_PER_S / clock->sample_freq : clock->sample_period);
}

void running_time_add(struct running_time *running, int32_t tid, uint64_t duration)
{
    account_of(running, tid)->unsampled += (int64_t)duration;
}

static void tell_mark(struct running_time *running, const struct tracked_thread *thread,
                      uint64_t mark, uint64_t time, int64_t duration)
{
    const uint64_t chain[] = {PERF_CONTEXT_USER, mark};
    running->on_unsampled(running->context, thread,
                          &(struct unsampled_time){.time = time,
                                                   .duration = (uint64_t)duration,
                                                   .ip = mark,
                                                   .misc = PERF_RECORD_MISC_USER,
                                                   .chain = {chain, COUNT_OF(chain)}});
    account_of(running, thread->tid)->unsampled -= duration;
}

uint64_t running_time_weigh(struct running_time *running, const struct tracked_thread *thread,
                            const struct sample *sample, struct callchain chain)
{
    struct thread_time *account = account_of(running, thread->tid);
    int64_t period = (int64_t)sample->period, weight = account->unsampled;
    if (thread->activity == ACTIVITY_RUNNING || thread->activity == ACTIVITY_AWAKE)
        weight += (int64_t)(sample->time - MIN(thread->since, sample->time));
    if (running->clock->exclude_kernel) {
        weight = MIN(weight, period);
    } else if (weight > HEAVIEST_SAMPLE * period) {
        tell_mark(running, thread, GAP_MARK + running->outage, sample->time, weight - period);
        weight = period;
    }
    weight = MAX(weight, account->was_sampled ? 1 : period);
    account->unsampled -= weight;
    account->was_sampled = true;
    account->last =
        (struct unsampled_time){.time = sample->time, .ip = sample->ip, .misc = sample->misc};
    account->chain.count = 0;
    if (chain.count)
        memcpy(VEC_EXTEND(&account->chain, chain.count), chain.words,
               chain.count * sizeof(uint64_t));
    return (uint64_t)weight;
}

void running_time_observe(struct running_time *running, const struct sideband *record)
{
    if (record->type == PERF_RECORD_LOST)
        running->outage = GAP_LOST;
    else if (record->type == PERF_RECORD_THROTTLE)
        running->outage = GAP_THROTTLED;
    if (record->type != PERF_RECORD_COMM || !(record->misc & PERF_RECORD_MISC_COMM_EXEC))
        return;
    struct thread_time *account = map_get_pointer(&running->threads, (uint32_t)record->tid);
    if (account)
        account->last = (struct unsampled_time){0};
}

void running_time_settle(struct running_time *running, const struct tracked_thread *thread,
                         uint64_t time)
{
    if (!running->clock->exclude_kernel)
        return;
    int64_t unsampled = account_of(running, thread->tid)->unsampled;
    if (unsampled > LEAST_IN_KERNEL * period_of(running->clock))
        tell_mark(running, thread, WAIT_MARK + WAIT_IN_KERNEL, time, unsampled);
}

void running_time_take_exit(struct running_time *running, const struct tracked_thread *thread,
                            uint64_t time)
{
    running_time_settle(running, thread, time);
    struct thread_time *account = account_of(running, thread->tid);
    int64_t period = period_of(running->clock), rest = account->unsampled;
    if (rest > HEAVIEST_SAMPLE * period) {
        tell_mark(running, thread, GAP_MARK + running->outage, time, rest);
    } else if (rest > 0 && account->last.ip) {
        account->last.duration = (uint64_t)rest;
        account->last.chain = (struct callchain){account->chain.items, account->chain.count};
        running->on_unsampled(running->context, thread, &account->last);
    } else if (rest > 0 && (rest >= period || running->brief_threads > CHANCE_SHORTFALL * period)) {
        tell_mark(running, thread, GAP_MARK + GAP_SHORT_THREADS, time, rest);
    } else {
        running->brief_threads += rest;
    }
    map_remove(&running->threads, (uint32_t)thread->tid);
    thread_time_destroy(account);
}

void running_time_keep_functions(const struct running_time *running, struct function_table *table)
{
    MAP_FOREACH (slot, &running->threads) {
        const struct thread_time *account = map_slot_pointer(slot);
        function_table_keep(table, account->chain.items, account->chain.count * sizeof(uint64_t));
    }
}

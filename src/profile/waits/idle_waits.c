#include "profile/waits/idle_waits.h"

#include "profile/waits/wait_table.h"

enum {
    BUSY_SHARE = 100 /* a thread is at work if it is awake for one part in so many */
};

struct thread_use {
    uint64_t awake, all;
    bool takes_part; /* in a wait that holds up work, at either end */
};

struct condition_use {
    size_t waiters;
    uint64_t weight, by_waiters; /* the second was ended by threads that also wait on it */
};

struct idle_survey {
    const struct profile *profile;
    uint32_t event;
    struct map threads;    /* struct thread_use, by tid */
    struct map conditions; /* struct condition_use, by condition_of() */
    struct map waiters;    /* by waiter_key() */
    struct arena arena;
};

static void idle_survey_deinit(struct idle_survey *survey)
{
    map_deinit(&survey->threads);
    map_deinit(&survey->conditions);
    map_deinit(&survey->waiters);
    arena_deinit(&survey->arena);
}

static void *use_of(struct idle_survey *survey, struct map *uses, uint64_t key, size_t size)
{
    void *use = map_get_pointer(uses, key);
    if (!use)
        map_set_pointer(uses, key, use = ARENA_ARRAY(&survey->arena, uint64_t, size / 8));
    return use;
}

static struct thread_use *thread_of(struct idle_survey *survey, int32_t tid)
{
    return use_of(survey, &survey->threads, (uint32_t)tid, sizeof(struct thread_use));
}

static struct condition_use *condition_of(struct idle_survey *survey,
                                          const struct profile_wait *wait)
{
    return use_of(survey, &survey->conditions, wait->futex, sizeof(struct condition_use));
}

static uint64_t waiter_key(const struct profile_wait *wait, int32_t tid)
{
    return hash_u64(wait->futex) + (uint32_t)tid;
}

static int32_t tid_of(const struct idle_survey *survey, const struct profile_entry *entry)
{
    return survey->profile->tasks.items[entry->key.task].tid;
}

/* NULL unless the entry is a sleep of the event. */
static const struct profile_wait *sleep_of(const struct idle_survey *survey,
                                           const struct profile_entry *entry)
{
    const struct profile_wait *wait = wait_table_get(survey->profile->waits, entry->key.wait);
    return wait && entry->key.event == survey->event && wait->kind == WAIT_BLOCKED ? wait : NULL;
}

static void survey_uses(struct idle_survey *survey)
{
    VEC_FOREACH (entry, &survey->profile->entries) {
        if (entry->key.event != survey->event)
            continue;
        const struct profile_wait *wait = sleep_of(survey, entry);
        struct thread_use *thread = thread_of(survey, tid_of(survey, entry));
        thread->all += entry->weight;
        thread->awake += entry->key.wait ? 0 : entry->weight;
        if (wait && wait->futex)
            condition_of(survey, wait)->waiters +=
                !(*map_at(&survey->waiters, waiter_key(wait, tid_of(survey, entry))))++;
    }
    VEC_FOREACH (entry, &survey->profile->entries) {
        const struct profile_wait *wait = sleep_of(survey, entry);
        if (!wait || !wait->futex)
            continue;
        struct condition_use *condition = condition_of(survey, wait);
        condition->weight += entry->weight;
        if (map_get(&survey->waiters, waiter_key(wait, wait->waker.tid)))
            condition->by_waiters += entry->weight;
    }
}

/* Data that never comes is mostly an order that never comes. */
static bool is_on_data(const struct profile_wait *wait)
{
    return wait->ender != WAIT_NOT_ENDED && wait->ender != WAIT_ENDED_BY_EXIT &&
           (wait->object == WAIT_ON_FILE || wait->object == WAIT_ON_PIPE ||
            wait->object == WAIT_ON_SOCKET);
}

static bool surely_holds_up_work(const struct profile_wait *wait)
{
    enum wait_purpose purpose = wait->place->purpose;
    return purpose == PURPOSE_LOCK || purpose == PURPOSE_PROGRESS || wait->to_write ||
           wait->ender == WAIT_ENDED_BY_DISK || is_on_data(wait);
}

/* Workers share a condition that other threads signal. Threads that signal their own share
 * something that is scarce, such as connections. */
static bool is_of_a_pool(struct idle_survey *survey, const struct profile_wait *wait)
{
    if (!wait->futex)
        return false;
    const struct condition_use *condition = condition_of(survey, wait);
    return condition->waiters > 1 && condition->by_waiters <= condition->weight / 2;
}

static bool is_idle_by_itself(struct idle_survey *survey, const struct profile_wait *wait,
                              const struct profile_task *task)
{
    int32_t pid = task->pid;
    enum wait_purpose purpose = wait->place->purpose;
    if (purpose == PURPOSE_WORK && wait->object == WAIT_ON_PIPE && wait->waker.pid == pid)
        return true; /* by which a runtime wakes its own loop */
    if (surely_holds_up_work(wait))
        return false;
    /* A lone worker looks just like a thread that waits for an answer, but for its names. */
    if (wait->futex && wait->place->is_named_for_a_worker && task->tid != pid)
        return true;
    return purpose == PURPOSE_WORK || purpose == PURPOSE_JOIN || wait->object == WAIT_ON_LISTENER ||
           wait->object == WAIT_ON_CLIENT || wait->object == WAIT_ON_CHILD ||
           wait->ender == WAIT_ENDED_BY_EXIT || is_of_a_pool(survey, wait);
}

static bool is_at_work(const struct thread_use *thread)
{
    return thread->takes_part || thread->awake > thread->all / BUSY_SHARE;
}

bool *idle_waits_find(const struct profile *profile, uint32_t event)
{
    AUTO(idle_survey_deinit) struct idle_survey survey = {.profile = profile, .event = event};
    const struct profile_entry *entries = profile->entries.items;
    bool *idle = NEW_ARRAY(bool, profile->entries.count);
    survey_uses(&survey);
    for (size_t i = 0; i < profile->entries.count; i++) {
        const struct profile_wait *wait = sleep_of(&survey, &entries[i]);
        idle[i] =
            wait && is_idle_by_itself(&survey, wait, &profile->tasks.items[entries[i].key.task]);
        if (!wait || idle[i])
            continue;
        bool ticks = wait->ender == WAIT_NOT_ENDED || wait->ender == WAIT_ENDED_BY_TIMER ||
                     !wait->place->is_own;
        struct thread_use *waiter = thread_of(&survey, tid_of(&survey, &entries[i]));
        if (ticks && !surely_holds_up_work(wait))
            continue;
        /* A moment's wait, as in starting up, does not make a worker of a thread. */
        waiter->takes_part |= entries[i].weight > waiter->all / BUSY_SHARE;
        struct thread_use *culprit = thread_of(&survey, wait_culprit(wait)->tid);
        culprit->takes_part |= culprit->all && entries[i].weight > culprit->all / BUSY_SHARE;
    }
    /* What is left are threads that only tick, never wake or serve a runtime. They are idle beside
     * one at work, but in a program that does nothing else they are what it waits for. */
    bool any_works = false;
    MAP_FOREACH (slot, &survey.threads)
        any_works |= is_at_work(map_slot_pointer(slot));
    for (size_t i = 0; any_works && i < profile->entries.count; i++) {
        const struct profile_wait *wait = sleep_of(&survey, &entries[i]);
        idle[i] |= wait && !surely_holds_up_work(wait) &&
                   !is_at_work(thread_of(&survey, tid_of(&survey, &entries[i])));
    }
    return idle;
}

#include "sched/program_locks.h"

#include "base/text.h"

/* A wait can be many samples. This is the sum of those that are not counted yet. */
struct futex_sleep {
    uint64_t began, duration;
    struct lock_row_key key;
};

bool program_locks_are_recorded(const struct recording *recording)
{
    VEC_FOREACH (event, &recording->events)
        if (text_equals((*event)->name, WALL_CLOCK_NAME) &&
            (*event)->attr.base.config1 & WALL_HAS_CAUSES)
            return true;
    return false;
}

void program_locks_deinit(struct program_locks *locks)
{
    wait_reader_deinit(&locks->reader);
    wait_table_destroy(locks->table);
    MAP_FOREACH (slot, &locks->sleeps)
        free(map_slot_pointer(slot));
    map_deinit(&locks->sleeps);
    map_deinit(&locks->addresses);
    lock_totals_deinit(&locks->found);
}

static void count_sleep(struct program_locks *locks, struct futex_sleep *sleep)
{
    if (sleep->duration)
        lock_totals_add(&locks->found, &sleep->key, sleep->duration);
    sleep->duration = 0;
}

void program_locks_take(struct program_locks *locks, const struct sample *sample,
                        struct sample_resolver *resolver)
{
    struct wait_cause cause;
    if (sample->ip != WAIT_MARK + WAIT_BLOCKED || !wait_cause_decode(sample, &cause) ||
        cause.object != WAIT_ON_FUTEX)
        return;
    struct futex_sleep *sleep = map_get_pointer(&locks->sleeps, (uint32_t)sample->tid);
    if (!sleep)
        map_set_pointer(&locks->sleeps, (uint32_t)sample->tid, sleep = NEW(struct futex_sleep));
    if (sleep->began != cause.began)
        count_sleep(locks, sleep);
    if (!locks->table)
        locks->table = wait_table_create(locks->system);
    uint32_t number = wait_table_add(locks->table, &locks->reader, resolver, sample);
    if (cause.address)
        *map_at(&locks->addresses, number) = cause.address;
    char unnamed[TASK_NAME_SIZE];
    lock_totals_thread(locks->totals, sample->tid, task_name(resolver_task(resolver), unnamed));
    sleep->key.number = key_pair((uint32_t)sample->tid, number);
    sleep->began = cause.began;
    sleep->duration += sample->period;
    /* Each part that has ended has a holder of its own. */
    bool ends_part = cause.ender != WAIT_NOT_ENDED && locks->query->grouping == LOCKS_BY_OWNER;
    if (ends_part || cause.flags & WAIT_LAST_PART)
        count_sleep(locks, sleep);
}

static bool has_chosen_function(const struct program_locks *locks, const struct wait_stack *stack)
{
    AUTO_VEC code_frame_vec frames = {0};
    if (locks->query->functions.count)
        wait_stack_frames(stack, locks->system->locations, &frames);
    VEC_FOREACH (frame, &frames)
        if (lock_query_has_function(locks->query, function_name(frame->function)))
            return true;
    return !locks->query->functions.count;
}

/* From the actor's own place outwards. */
static const char *describe_stack(const struct program_locks *locks, const struct wait_stack *stack,
                                  const struct wait_place *place)
{
    if (!locks->query->by_stack || !stack)
        return NULL;
    AUTO_VEC code_frame_vec frames = {0};
    AUTO(out_deinit) struct out lines = {0};
    wait_stack_frames(stack, locks->system->locations, &frames);
    int shown = 0;
    VEC_FOREACH (frame, &frames) {
        if ((!shown && frame->function != place->frame.function) ||
            shown++ >= locks->query->stack_depth)
            continue;
        AUTO(out_deinit) struct out text = {0};
        wait_place_write(&(struct wait_place){.frame = *frame}, &text);
        out_textf(&lines, "%s\n", out_peek(&text));
    }
    return lock_totals_text(locks->totals, out_peek(&lines));
}

static struct lock_row_key key_of_holder(const struct program_locks *locks,
                                         const struct profile_wait *wait)
{
    /* A thread that ends the process wakes every waiter, whoever holds their locks. */
    const struct wait_actor *holder = &wait->holder;
    if (!*holder->name || (!holder->stack && wait->ender == WAIT_ENDED_BY_EXIT))
        return (struct lock_row_key){0};
    AUTO(out_deinit) struct out name = {0};
    out_string(&name, holder->name);
    if (holder->place) {
        out_string(&name, " in ");
        wait_place_write(holder->place, &name);
    }
    return (struct lock_row_key){.name = lock_totals_text(locks->totals, out_peek(&name)),
                                 .stack = describe_stack(locks, holder->stack, holder->place),
                                 .number = holder->tid ? (uint64_t)holder->tid : UINT64_MAX};
}

static void add_row(const struct program_locks *locks, const struct lock_row *found)
{
    const struct lock_query *query = locks->query;
    uint32_t number = (uint32_t)found->key.number;
    const struct profile_wait *wait = wait_table_get(locks->table, number);
    uint64_t address = map_get(&locks->addresses, number);
    const char *variable = wait->object_is_variable ? wait->object_name : "";
    if (wait->place->purpose != PURPOSE_LOCK || !lock_query_has_lock(query, address, variable) ||
        !has_chosen_function(locks, wait->stack))
        return;
    struct lock_row_key key = {.type = lock_type_name(LOCK_TYPE_FUTEX)};
    AUTO(out_deinit) struct out caller = {0};
    switch (query->grouping) {
    case LOCKS_BY_CALLER:
        wait_place_write(wait->place, &caller);
        key.name = lock_totals_text(locks->totals, out_peek(&caller));
        key.stack = describe_stack(locks, wait->stack, wait->place);
        break;
    case LOCKS_BY_THREAD:
        key = lock_totals_thread(locks->totals, (int32_t)(found->key.number >> 32), NULL);
        break;
    case LOCKS_BY_ADDRESS:
        key.name = lock_totals_text(locks->totals, variable);
        key.number = address;
        break;
    case LOCKS_BY_OWNER:
        key = key_of_holder(locks, wait);
        break;
    }
    lock_totals_merge(locks->totals, &key, found->figures);
}

void program_locks_finish(struct program_locks *locks)
{
    if (!locks->table)
        return;
    MAP_FOREACH (slot, &locks->sleeps)
        count_sleep(locks, map_slot_pointer(slot));
    wait_table_finish(locks->table);
    VEC_FOREACH (found, &locks->found.rows)
        add_row(locks, found);
}

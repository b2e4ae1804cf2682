/* The distinct waits of a wall-time profile: who waited where, on what, and who ended it. An
 * entry's key has the number of its wait. It serves recordings, not live profiles, which forget. */
#pragma once

#include "base/intern.h"
#include "perfdata/wait_cause.h"
#include "perfdata/wait_mark.h"
#include "profile/system/resolver.h"
#include "profile/waits/wait_place.h"

struct wait_actor {
    int32_t pid, tid;               /* 0 unless it is a thread of the target */
    const char *name;               /* of the thread, or of a process outside; or "" */
    const struct wait_stack *stack; /* NULL if it has none, and then so is `place` */
    const struct wait_place *place;
};

/* Equal texts, stacks and places of stacks are equal pointers. */
struct profile_wait {
    enum wait_kind kind;
    enum wait_object object;
    enum wait_ender ender;
    bool to_write;
    bool is_last_part; /* its entries' samples are the number of waits */
    bool object_is_variable;
    const char *object_name; /* "cache.lock", "TCP to 10.0.0.2:5432"; "" if there is none */
    uint64_t futex;          /* equal only for the same one; 0 for other objects */
    const struct wait_stack *stack;
    const struct wait_place *place;
    struct wait_actor waker;
    struct wait_actor holder; /* has a stack only if the wait is for a futex that is a lock */
};

/* The holder if there is one, else the waker. */
static inline const struct wait_actor *wait_culprit(const struct profile_wait *wait)
{
    return wait->holder.stack ? &wait->holder : &wait->waker;
}

struct wait_table;

ALLOCATOR struct wait_table *wait_table_create(const struct recorded_system *system);
/* Accepts NULL. */
void wait_table_destroy(struct wait_table *table);

/* One worker's way into a table. A zeroed one is ready. */
struct wait_reader {
    struct sample_resolver *parties;
    struct interner known;
    VEC(const void *) shared; /* the table's copies, by the id in `known` */
    struct out bytes;
};

void wait_reader_deinit(struct wait_reader *reader);

/* The number of the resolver's selected sample's wait, or 0 if it is none. Any thread may call it.
 */
uint32_t wait_table_add(struct wait_table *table, struct wait_reader *reader,
                        struct sample_resolver *resolver, const struct sample *sample);
/* After each input: joins long waits to their ends, and finds the places and names. */
void wait_table_finish(struct wait_table *table);
/* NULL for 0. */
const struct profile_wait *wait_table_get(const struct wait_table *table, uint32_t number);

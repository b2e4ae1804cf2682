/* What `lock contention` is asked. */
#pragma once

#include "sched/lock_totals.h"
#include "sched/lock_types.h"

struct lock_query {
    enum lock_grouping grouping;
    bool by_stack; /* each stack of the caller or of the owner has a row */
    int stack_depth, stack_skip;
    /* Each that is not empty must match. */
    uint32_t types;       /* a bit for each enum lock_type */
    int_vec cpus;         /* on which a wait for the kernel's lock began */
    string_vec locks;     /* addresses and names */
    string_vec functions; /* parts of a name in the waiter's stack */
};

static inline bool lock_query_has_type(const struct lock_query *query, enum lock_type type)
{
    return !query->types || query->types & 1U << type;
}

/* A lock inside a variable, as "table+0x40" or "table.lock", is found by the variable's name too.
 */
bool lock_query_has_lock(const struct lock_query *query, uint64_t address, const char *name);
/* False if there are no `functions`. */
bool lock_query_has_function(const struct lock_query *query, const char *name);

/* The releases of each futex while threads wait on it.
 *
 * A lock that was held for long is handed down its queue, so most waiters are woken by another
 * waiter that held it for a moment. Who held it at some time during a wait is told by the next
 * release, whichever thread that woke. */
#pragma once

#include "base/map.h"
#include "binary/source/function_table.h"
#include "perfdata/wait_cause.h"

/* A zeroed one is empty. */
struct futex_releases {
    struct map futexes; /* by key; only those with waiters */
};

void futex_releases_deinit(struct futex_releases *releases);

/* Never 0. */
uint64_t futex_key(int32_t pid, uint64_t address, bool is_shared);

/* A thread begins and ceases to wait. */
void futex_releases_join(struct futex_releases *releases, uint64_t key);
void futex_releases_leave(struct futex_releases *releases, uint64_t key);

/* Copies the party. Releases come in the order of time. */
void futex_releases_add(struct futex_releases *releases, uint64_t key,
                        const struct wait_party *party);
/* The first from `time` on, or NULL. It lasts until the next change. */
const struct wait_party *futex_releases_next(const struct futex_releases *releases, uint64_t key,
                                             uint64_t time);

void futex_releases_keep_functions(const struct futex_releases *releases,
                                   struct function_table *table);

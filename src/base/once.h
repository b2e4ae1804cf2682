/* Lazy set-up shared by threads: `ONCE (&thing->loaded) { ... }` runs its block the first time, and
 * makes other threads wait for it. A zeroed once has not run. The block must run to its end. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct once {
    atomic_bool done;
    pthread_mutex_t lock;
};

static inline bool once_begin(struct once *once)
{
    if (atomic_load_explicit(&once->done, memory_order_acquire))
        return false;
    pthread_mutex_lock(&once->lock);
    if (!atomic_load_explicit(&once->done, memory_order_relaxed))
        return true;
    pthread_mutex_unlock(&once->lock);
    return false;
}

static inline bool once_end(struct once *once)
{
    atomic_store_explicit(&once->done, true, memory_order_release);
    pthread_mutex_unlock(&once->lock);
    return false;
}

#define ONCE(once) for (bool first_ = once_begin(once); first_; first_ = once_end(once))

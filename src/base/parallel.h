/* Threads and locks. */
#pragma once

#include "base/memory.h"

#include <pthread.h>

enum {
    MOST_WORKERS = 16
};

/* The CPUs that this process may use, up to MOST_WORKERS. SONDE_THREADS overrides it. */
unsigned parallel_workers(void);

/* Calls `task` for each index below `count`, in rising order of start, on at most `workers`
 * threads, and waits. The caller's thread is worker 0. */
void parallel_for(unsigned workers, size_t count,
                  void (*task)(void *context, size_t index, unsigned worker), void *context);

/* The same for many short jobs in a row. Starting or waking a thread for each would cost as much as
 * the job, so the helpers stay, and watch for the next job for a moment before they sleep. */
ALLOCATOR struct thread_pool *pool_create(unsigned workers);
void pool_destroy(struct thread_pool *pool);
DEFINE_AUTO(struct thread_pool, pool_destroy)
void pool_run(struct thread_pool *pool, size_t count,
              void (*task)(void *context, size_t index, unsigned worker), void *context);

/* Starts a thread that takes no asynchronous signal, so that they all reach the main one. */
MUST_USE struct error *thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Waits awake for a moment first, since most locks are held for less time than a sleep takes. */
void mutex_lock(pthread_mutex_t *mutex);

/* Holds the mutex until the end of the scope. */
DEFINE_AUTO(pthread_mutex_t, pthread_mutex_unlock)
#define LOCK_SCOPE(mutex)                                                                          \
    AUTO_PTR(pthread_mutex_unlock) pthread_mutex_t *held_ = (mutex_lock(mutex), (mutex))

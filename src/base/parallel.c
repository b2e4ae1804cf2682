#include "base/parallel.h"

#include "base/clock.h"
#include "base/text.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

enum {
    WATCH_NS = 200 * NS_PER_US,
    LOCK_WATCH_NS = 20 * NS_PER_US,
};

struct thread_pool {
    unsigned workers, started;
    pthread_t threads[MOST_WORKERS];
    atomic_uint next_worker;

    void (*task)(void *context, size_t index, unsigned worker); /* NULL ends the helpers */
    void *context;
    size_t count;
    atomic_size_t next_index;

    /* Each helper takes part in each job, if only to find that nothing is left. */
    atomic_size_t jobs_given, parts_done;
    size_t parts_given;
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

unsigned parallel_workers(void)
{
    const char *setting = getenv("SONDE_THREADS");
    uint64_t count;
    cpu_set_t allowed;
    if (!setting || !parse_u64(setting, &count))
        count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (uint64_t)CPU_COUNT(&allowed)
                                                                    : MOST_WORKERS;
    return (unsigned)MIN(MAX(count, 1), MOST_WORKERS);
}

struct error *thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGPIPE);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int code = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? error_errno(code, "cannot start a thread") : NULL;
}

void mutex_lock(pthread_mutex_t *mutex)
{
    if (LIKELY(pthread_mutex_trylock(mutex) == 0))
        return;
    /* Reading the clock also spaces out the tries. */
    for (uint64_t give_up = clock_ns(CLOCK_MONOTONIC) + LOCK_WATCH_NS;
         clock_ns(CLOCK_MONOTONIC) < give_up;)
        if (pthread_mutex_trylock(mutex) == 0)
            return;
    pthread_mutex_lock(mutex);
}

static void await(struct thread_pool *pool, const atomic_size_t *counter, size_t value)
{
    uint64_t give_up = clock_ns(CLOCK_MONOTONIC) + WATCH_NS;
    while (atomic_load(counter) < value && clock_ns(CLOCK_MONOTONIC) < give_up)
        sched_yield();
    LOCK_SCOPE(&pool->lock);
    while (atomic_load(counter) < value)
        pthread_cond_wait(&pool->changed, &pool->lock);
}

static void advance(struct thread_pool *pool, atomic_size_t *counter)
{
    LOCK_SCOPE(&pool->lock);
    atomic_fetch_add(counter, 1);
    pthread_cond_broadcast(&pool->changed);
}

static void work(struct thread_pool *pool, unsigned worker)
{
    for (size_t index; (index = atomic_fetch_add(&pool->next_index, 1)) < pool->count;)
        pool->task(pool->context, index, worker);
}

static void *help(void *argument)
{
    struct thread_pool *pool = argument;
    unsigned worker = atomic_fetch_add(&pool->next_worker, 1);
    for (size_t job = 1;; job++) {
        await(pool, &pool->jobs_given, job);
        if (!pool->task)
            return NULL;
        work(pool, worker);
        advance(pool, &pool->parts_done);
    }
}

struct thread_pool *pool_create(unsigned workers)
{
    struct thread_pool *pool = NEW(struct thread_pool);
    *pool = (struct thread_pool){.workers = MIN(workers, MOST_WORKERS),
                                 .next_worker = 1,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER};
    return pool;
}

void pool_destroy(struct thread_pool *pool)
{
    pool->task = NULL;
    advance(pool, &pool->jobs_given);
    while (pool->started)
        pthread_join(pool->threads[--pool->started], NULL);
    free(pool);
}

static void start_helpers(struct thread_pool *pool)
{
    for (; pool->started + 1 < pool->workers; pool->started++) {
        AUTO_PTR(error_free)
        struct error *error = thread_start(&pool->threads[pool->started], help, pool);
        if (error)
            break; /* the others do its share */
    }
}

void pool_run(struct thread_pool *pool, size_t count,
              void (*task)(void *context, size_t index, unsigned worker), void *context)
{
    if (count <= 1) {
        if (count)
            task(context, 0, 0);
        return;
    }
    if (!pool->jobs_given)
        start_helpers(pool);
    pool->task = task;
    pool->context = context;
    pool->count = count;
    pool->next_index = 0;
    pool->parts_given += pool->started;
    advance(pool, &pool->jobs_given);
    work(pool, 0);
    await(pool, &pool->parts_done, pool->parts_given);
}

void parallel_for(unsigned workers, size_t count,
                  void (*task)(void *context, size_t index, unsigned worker), void *context)
{
    AUTO_PTR(pool_destroy) struct thread_pool *pool = pool_create((unsigned)MIN(workers, count));
    pool_run(pool, count, task, context);
}

#include "base/parallel.h"

#include "base/text.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

struct job {
    void (*task)(void *context, size_t index, unsigned worker);
    void *context;
    size_t count;
    atomic_size_t next_index;
    atomic_uint next_worker;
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

static void work(struct job *job, unsigned worker)
{
    for (size_t index; (index = atomic_fetch_add(&job->next_index, 1)) < job->count;)
        job->task(job->context, index, worker);
}

static void *help(void *argument)
{
    struct job *job = argument;
    work(job, atomic_fetch_add(&job->next_worker, 1));
    return NULL;
}

void parallel_for(unsigned workers, size_t count,
                  void (*task)(void *context, size_t index, unsigned worker), void *context)
{
    struct job job = {.task = task, .context = context, .count = count, .next_worker = 1};
    pthread_t threads[MOST_WORKERS];
    size_t started = 0;
    for (; started + 1 < MIN(MIN(workers, count), MOST_WORKERS); started++) {
        AUTO_PTR(error_free) struct error *error = thread_start(&threads[started], help, &job);
        if (error)
            break; /* the others do its share */
    }
    work(&job, 0);
    while (started)
        pthread_join(threads[--started], NULL);
}

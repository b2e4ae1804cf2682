/* One thread takes short naps on a CPU that others keep busy, and then one long one. It prints its
 * lifetime and how long the kernel says that it waited for a CPU, in nanoseconds. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

static atomic_bool done;

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void *crowd(void *unused)
{
    while (!done)
        continue;
    return unused;
}

static void *sleeper(void *born)
{
    pthread_setname_np(pthread_self(), "sleeper");
    /* A batch thread does not preempt others when it wakes. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    for (long long end = now() + 1000000000; now() < end;)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    done = 1;
    nanosleep(&(struct timespec){.tv_nsec = 600000000}, NULL);
    long long ran, queued;
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (file && fscanf(file, "%lld %lld", &ran, &queued) == 2)
        printf("%lld %lld\n", now() - *(long long *)born, queued);
    return NULL;
}

int main(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t threads[3];
    long long born = now();
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, i ? crowd : sleeper, &born);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

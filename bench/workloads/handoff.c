/* Two threads on one CPU pass a turn back and forth, with some work in between: about 100,000
 * switches a second. It prints the seconds that took, the CPU seconds, and its switches. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

static sem_t turns[2];
static long rounds;

static double seconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *play(void *side)
{
    /* A batch thread does not preempt its waker, so each turn is one sleep and one wake-up. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    for (long i = 0; i < rounds; i++) {
        sem_wait(&turns[side != NULL]);
        for (double end = seconds(CLOCK_MONOTONIC) + 8e-6; seconds(CLOCK_MONOTONIC) < end;)
            continue;
        sem_post(&turns[side == NULL]);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    rounds = count > 1 ? strtol(arguments[1], NULL, 10) : 100000;
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    double start = seconds(CLOCK_MONOTONIC);
    pthread_t other;
    pthread_create(&other, NULL, play, &other);
    play(NULL);
    pthread_join(other, NULL);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%f %f %ld\n", seconds(CLOCK_MONOTONIC) - start, seconds(CLOCK_PROCESS_CPUTIME_ID),
           usage.ru_nvcsw + usage.ru_nivcsw);
    return 0;
}

/* Threads that live for a few milliseconds, on one CPU that another keeps busy. Each prints its tid
 * and its schedstat as it ends. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static atomic_bool done;

static void *crowd(void *unused)
{
    while (!done)
        continue;
    return unused;
}

static void *brief(void *unused)
{
    /* A batch thread does not preempt others when it wakes. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    for (int i = 0; i < 5; i++)
        nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL);
    char text[100] = "";
    int fd = open("/proc/thread-self/schedstat", O_RDONLY);
    if (read(fd, text, sizeof text - 1) > 0)
        dprintf(1, "%d %s", gettid(), text);
    close(fd);
    return unused;
}

int main(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t crowder, thread;
    pthread_create(&crowder, NULL, crowd, NULL);
    for (int i = 0; i < 20; i++) {
        pthread_create(&thread, NULL, brief, NULL);
        pthread_join(thread, NULL);
    }
    done = 1;
    return pthread_join(crowder, NULL);
}

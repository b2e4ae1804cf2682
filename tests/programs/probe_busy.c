/* probe_busy [together] COUNT: two threads in each of two processes call take() and timed() that
 * many times, with the kinds -2 to 1 in turn. Each says who it is. With "together", none exits
 * early. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa))

struct order {
    const struct order *next;
    short low;
    long wide;
};

static volatile long total;
static long count;
static int waits_for_all;
static pthread_barrier_t all_done;

APART static void note(long n)
{
    total = n;
}

APART long take(int kind, const struct order *order)
{
    note(kind);
    return order->low;
}

APART long timed(int kind, const char *name)
{
    note(*name);
    return kind;
}

static void *work(void *unused)
{
    dprintf(STDOUT_FILENO, "thread %d %d\n", getpid(), gettid());
    for (long i = 0; i < count; i++) {
        int kind = (int)(i % 4) - 2;
        struct order order = {&order, (short)(kind * 3), kind * (1L << 40)};
        char name[] = "a";
        take(kind, &order);
        timed(kind, name);
        /* The tracer gets its turns while there is work left, even on one CPU. */
        if (i % 1000 == 999)
            usleep(20000);
    }
    if (waits_for_all)
        pthread_barrier_wait(&all_done);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    count = atol(argv[argc - 1]);
    waits_for_all = argc > 2;
    pthread_barrier_init(&all_done, NULL, 2);
    pid_t child = fork();
    pthread_create(&thread, NULL, work, NULL);
    work(NULL);
    pthread_join(thread, NULL);
    return child && wait(NULL) < 0;
}

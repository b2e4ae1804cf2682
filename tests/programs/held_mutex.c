/* "holder" keeps cache.lock for 20 ms at a time, and in each of ROUNDS "waiter" asks for it
 * meanwhile. Both also wait on semaphores, which are no locks. It prints the waiter's total.
 * With a second argument, it ends in a deadlock. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

struct {
    long entries;
    pthread_mutex_t lock;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER};

static sem_t is_held, is_done;
static int rounds;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

__attribute__((noinline)) static void flush_cache(void)
{
    pthread_mutex_lock(&cache.lock);
    sem_post(&is_held);
    /* glibc's word is 2 once somebody waits. */
    while (__atomic_load_n(&cache.lock.__data.__lock, __ATOMIC_RELAXED) != 2)
        usleep(100);
    usleep(20000);
    pthread_mutex_unlock(&cache.lock);
    sem_wait(&is_done);
    cache.entries = 0;
}

__attribute__((noinline)) static long look_up(void)
{
    long start = now();
    pthread_mutex_lock(&cache.lock);
    long waited = now() - start;
    pthread_mutex_unlock(&cache.lock);
    return waited;
}

static void *holder(void *unused)
{
    prctl(PR_SET_NAME, "holder");
    for (int i = 0; i < rounds; i++)
        flush_cache();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    long total = 0;
    rounds = argc > 1 ? atoi(argv[1]) : 5;
    prctl(PR_SET_NAME, "waiter");
    sem_init(&is_held, 0, 0);
    sem_init(&is_done, 0, 0);
    pthread_create(&thread, NULL, holder, NULL);
    for (int i = 0; i < rounds; i++) {
        sem_wait(&is_held);
        total += look_up();
        sem_post(&is_done);
    }
    pthread_join(thread, NULL);
    if (argc > 2) {
        pthread_mutex_lock(&cache.lock);
        puts("stuck");
        fflush(stdout);
        total = look_up();
    }
    printf("waited %ld\n", total);
    return 0;
}

/* Does known amounts of countable things. Each pair of arguments is an action and how often:
 * faults, calls (getppid), writes (to `watched`), loops, fork (goes on in N children), threads (N,
 * which each make 100 calls), wait (for N bytes of input, after printing a line). */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

volatile long watched;
static pthread_barrier_t barrier;

static void calls(long count)
{
    while (count--)
        syscall(SYS_getppid);
}

static void faults(long count)
{
    long page = getpagesize();
    volatile char *memory =
        mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, count * page, MADV_NOHUGEPAGE);
    while (count--)
        memory[count * page] = 1;
}

static void *thread(void *unused)
{
    pthread_barrier_wait(&barrier);
    calls(100);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void start_threads(long count)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_barrier_init(&barrier, NULL, count + 1);
    for (pthread_t id; count--;)
        if (pthread_create(&id, &small, thread, NULL))
            abort();
}

static void wait_for_input(long count)
{
    puts("ready");
    fflush(stdout);
    while (count--)
        getchar();
}

/* Returns in each child, and exits in the parent. */
static void go_on_in_children(long count)
{
    while (count--) {
        if (fork() == 0)
            return;
        wait(NULL);
    }
    exit(0);
}

int main(int argc, char **argv)
{
    long threads = 0;
    for (int i = 1; i + 1 < argc; i += 2) {
        long count = strtol(argv[i + 1], NULL, 10);
        if (!strcmp(argv[i], "faults"))
            faults(count);
        else if (!strcmp(argv[i], "calls"))
            calls(count);
        else if (!strcmp(argv[i], "fork"))
            go_on_in_children(count);
        else if (!strcmp(argv[i], "threads"))
            start_threads(threads = count);
        else if (!strcmp(argv[i], "wait"))
            wait_for_input(count);
        else if (!strcmp(argv[i], "writes"))
            while (count--)
                watched = count;
        else
            while (count--)
                __asm__ volatile("");
    }
    for (int round = 0; threads && round < 2; round++)
        pthread_barrier_wait(&barrier);
    return 0;
}

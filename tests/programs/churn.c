/* For each number on its input, runs that many new copies of TEMPLATE, works, and prints "done".
 * A negative number asks for short-lived threads instead, each of which takes several new names.
 * One of its threads waits in read() until the input ends.
 *
 *     churn TEMPLATE */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;
static int gate[2];

static inline __attribute__((always_inline)) void spin(long nanoseconds)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (int i = 0; i < 50000; i++)
            sink++;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < nanoseconds);
}

__attribute__((noinline)) void resident_work(void)
{
    spin(20000000);
}

__attribute__((noinline)) void visitor_work(void)
{
    spin(300000);
}

__attribute__((noinline)) void *wait_at_gate(void *unused)
{
    char byte;
    sink += (unsigned long)read(gate[0], &byte, 1);
    return unused;
}

static void *take_names(void *unused)
{
    for (int i = 0; i < 20; i++) {
        char name[16];
        snprintf(name, sizeof name, "%lx", sink++);
        prctl(PR_SET_NAME, name);
    }
    return unused;
}

/* The copy is dated long ago, so that a profiler maps it, where /proc shows it. */
static void run_copy(const char *template, int serial)
{
    char path[32];
    snprintf(path, sizeof path, "./visitor%d", serial);
    int from = open(template, O_RDONLY), to = open(path, O_WRONLY | O_CREAT, 0755);
    while (sendfile(to, from, NULL, 1 << 20) > 0)
        ;
    futimens(to, (struct timespec[]){{1000000000}, {1000000000}});
    close(from);
    close(to);
    if (fork() == 0)
        _exit(execl(path, path, NULL));
    int status;
    if (wait(&status) < 0 || status != 0)
        exit(1);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        visitor_work();
        return 0;
    }
    pthread_t waiter;
    if (pipe2(gate, O_CLOEXEC) != 0 || pthread_create(&waiter, NULL, wait_at_gate, NULL) != 0)
        return 1;
    for (int count, serial = 0; scanf("%d", &count) == 1;) {
        for (pthread_t thread; count < 0; count++)
            if (pthread_create(&thread, NULL, take_names, NULL) || pthread_join(thread, NULL))
                return 1;
        while (count-- > 0)
            run_copy(argv[1], serial++);
        resident_work();
        puts("done");
        fflush(stdout);
    }
    return write(gate[1], "", 1) != 1 || pthread_join(waiter, NULL) != 0;
}

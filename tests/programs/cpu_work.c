/* Burns CPU time in ways that are hard to sample. Each word of the command line is a step:
 *
 *   spin MS        in before_exec(), or after a `late`, in after_exec()
 *   exec PROGRAM   which takes the remaining steps
 *   short COUNT    as many threads of some 50 us in in_thread(), and the same work in in_main()
 *   calls MS       reading from /dev/zero
 *   switch MS      sleeping for a microsecond at a time
 *   helper MS       starts a thread that reads a line and then spins in after_exec()
 *   join           waits for that thread
 *   ready, wait    prints a line; reads one
 *
 * It ends by printing the CPU time of the process, in nanoseconds. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define BURN(rounds)                                                                               \
    for (unsigned long step = 0, value = 3; step < (rounds); step++) {                             \
        value = value * value + 1;                                                                 \
        __asm__ volatile("" : "+r"(value));                                                        \
    }

static long cpu_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((noinline)) void before_exec(void)
{
    BURN(1000000)
}

__attribute__((noinline)) void after_exec(void)
{
    BURN(1000001)
}

__attribute__((noinline)) void *in_thread(void *unused)
{
    BURN(50000)
    return unused;
}

__attribute__((noinline)) void in_main(void)
{
    BURN(50001)
}

static void read_zeros(void)
{
    static char buffer[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    if (read(fd, buffer, sizeof buffer) < 0)
        exit(1);
    close(fd);
}

static void nap(void)
{
    for (int i = 0; i < 20; i++)
        usleep(1);
}

static void repeat(void (*work)(void), long ms)
{
    for (long end = cpu_ns(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000;
         cpu_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        work();
}

static void *help(void *ms)
{
    if (getchar() != EOF)
        repeat(after_exec, (long)ms);
    return NULL;
}

int main(int argc, char **argv)
{
    void (*spin)(void) = before_exec;
    pthread_t thread, helper = 0;
    for (int i = 1; i < argc; i++) {
        const char *step = argv[i];
        if (!strcmp(step, "late")) {
            spin = after_exec;
        } else if (!strcmp(step, "spin")) {
            repeat(spin, atol(argv[++i]));
        } else if (!strcmp(step, "calls")) {
            repeat(read_zeros, atol(argv[++i]));
        } else if (!strcmp(step, "switch")) {
            repeat(nap, atol(argv[++i]));
        } else if (!strcmp(step, "exec")) {
            execv(argv[i + 1], argv + i + 1);
            return 1;
        } else if (!strcmp(step, "short")) {
            for (long left = atol(argv[++i]); left > 0; left--) {
                pthread_create(&thread, NULL, in_thread, NULL);
                pthread_join(thread, NULL);
                in_main();
            }
        } else if (!strcmp(step, "helper")) {
            pthread_create(&helper, NULL, help, (void *)atol(argv[++i]));
        } else if (!strcmp(step, "join")) {
            pthread_join(helper, NULL);
        } else if (!strcmp(step, "ready")) {
            puts("ready");
            fflush(stdout);
        } else if (!strcmp(step, "wait") && getchar() == EOF) {
            return 1;
        }
    }
    printf("%ld\n", cpu_ns(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}

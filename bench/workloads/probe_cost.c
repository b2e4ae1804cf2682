/* probe_cost COUNT: calls handle() that many times, with 16 different kinds, and prints the CPU
 * time that this took, in nanoseconds. handle() starts with a push, unless it is built with
 * -fcf-protection. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile long total;

__attribute__((noipa)) static long price(long kind)
{
    return kind * 3 + 1;
}

__attribute__((noipa)) void handle(long kind)
{
    total += price(kind) + kind;
}

static long cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(int argc, char **argv)
{
    long count = atol(argv[argc - 1]), start = cpu_time();
    for (long i = 0; i < count; i++)
        handle(i % 16);
    printf("cpu %ld\n", cpu_time() - start);
    return 0;
}

/* Watches the clock under a stack of KILOBYTES for SECONDS of CPU time, and prints the share of
 * that time for which it was stopped: by a sampler's interrupts, and by the wake-ups that they
 * cause.
 *
 *     interruptions KILOBYTES SECONDS */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    SHORTEST_NS = 1500,
    LONGEST_NS = 300000, /* beyond it, another task had the CPU */
    FRAME_SIZE = 512,
};

static long stopped, watched;

static long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void watch(double seconds)
{
    while ((double)now(CLOCK_THREAD_CPUTIME_ID) < seconds * 1e9) {
        for (long i = 0, last = now(CLOCK_MONOTONIC); i < 200000; i++) {
            long time = now(CLOCK_MONOTONIC), gap = time - last < LONGEST_NS ? time - last : 0;
            watched += gap;
            stopped += gap >= SHORTEST_NS ? gap : 0;
            last = time;
        }
    }
}

__attribute__((noinline)) static void descend(long depth, double seconds)
{
    char frame[FRAME_SIZE];
    memset(frame, 1, sizeof frame);
    if (depth > 0)
        descend(depth - 1, seconds);
    else
        watch(seconds);
    __asm__ volatile("" : : "r"(frame) : "memory");
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    descend(strtol(argv[1], NULL, 10) * 1024 / FRAME_SIZE, strtod(argv[2], NULL));
    printf("%f\n", (double)stopped / (double)watched);
    return 0;
}

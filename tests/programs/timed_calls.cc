// timed_calls SHAPE COUNT: calls functions of awkward shapes. For each call of a function that
// returns a time, it writes "ARGUMENT LEAST MOST" to the file "bounds": how long the call took as
// seen from inside and from outside, in nanoseconds.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <sched.h>

#define APART extern "C" __attribute__((noipa))

static FILE *bounds;

static long now()
{
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void timed(long (*function)(int), int argument)
{
    long start = now(), inside = function(argument), outside = now() - start;
    (void)fprintf(bounds, "%d %ld %ld\n", argument, inside, outside);
}

APART long nap(int n)
{
    long start = now();
    timespec time = {0, n % 10 == 9 ? 30000000 : 0};
    if (time.tv_nsec)
        nanosleep(&time, nullptr);
    return now() - start;
}

APART long descend(int n)
{
    long start = now();
    if (n)
        timed(descend, n - 1);
    return now() - start;
}

APART long risky(int n)
{
    long start = now();
    if (n % 2)
        throw n;
    return now() - start;
}

APART void nothing()
{
}

APART int forward(int n)
{
    return n % 2 ? sched_yield() : n;
}

// Hops between the CPUs that it may use, so that its calls land in different rings.
static void hop(const cpu_set_t &allowed, int turn)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    for (int cpu = 0, wanted = turn % CPU_COUNT(&allowed); cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && wanted-- == 0)
            CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static cpu_set_t allowed;

APART long wander(int n)
{
    long start = now();
    if (n % 500 == 0)
        hop(allowed, n / 500);
    return now() - start;
}

int main(int, char **argv)
{
    bounds = fopen("bounds", "w");
    sched_getaffinity(0, sizeof allowed, &allowed);
    int count = atoi(argv[2]);
    if (strcmp(argv[1], "descend") == 0) {
        timed(descend, count - 1);
        count = 0;
    }
    for (int n = 0; n < count; n++) {
        try {
            if (strcmp(argv[1], "nothing") == 0)
                nothing();
            else if (strcmp(argv[1], "forward") == 0)
                forward(n);
            else
                timed(strcmp(argv[1], "nap") == 0     ? nap
                      : strcmp(argv[1], "risky") == 0 ? risky
                                                      : wander,
                      n);
        } catch (int thrown) {
            if (thrown != n)
                return 1;
        }
    }
    return fclose(bounds);
}
